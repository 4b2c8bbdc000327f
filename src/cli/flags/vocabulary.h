/* The words that a flag takes, for completion and the manual. */
#pragma once

#include "cli/flags/flags.h"

typedef void (*WordVisitor)(const char *word, const char *meaning, void *data);

/* The names in the registry that it picks from, or the choices in its help, which have no meaning.
 */
void vocabulary_of_flag(const Command *command, const Flag *flag, WordVisitor visit, void *data);
/* A heading for the manual if those words have meanings, or NULL. */
const char *vocabulary_title(const Command *command, const Flag *flag);
