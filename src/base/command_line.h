/* A command line as one string, in which the words can still be told apart. */
#pragma once

#include <glib.h>

/* Quotes, as for a shell, only the words that need it. A lone word is a title, and stays bare. */
char *command_line_join(const char *const *argv);
/* Never fails: text that no shell would take is split at its spaces. */
GStrv command_line_split(const char *text);
