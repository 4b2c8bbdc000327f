/* The man pages, which the build makes from the commands' own flags. */
#pragma once

#include <glib.h>

/* Writes weft.1, weft-mpi.1, and weft-NAME.1 for each command. */
gboolean manual_write(const char *folder, GError **error);
