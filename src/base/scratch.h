/* Temporary files. They have no names, so however weft ends, none is left behind. */
#pragma once

#include <glib.h>

/* XDG_CACHE_HOME, or ~/.cache. */
const char *user_cache_folder(void);
/* TMPDIR, unless that is in memory and /var/tmp or the user's cache folder is not. */
const char *scratch_folder(void);
/* A descriptor of a private file there, or -1. */
int scratch_file_open(GError **error);
