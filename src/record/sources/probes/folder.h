#pragma once

#include <glib.h>

/*
 * Where the probes are, relative to this program, by a path that LD_PRELOAD and other lists can
 * hold. If the real one has a space, a colon or a dollar sign, that is a symbolic link, which no
 * other user can replace. The link is never removed, since the program's children may outlive weft.
 */
char *probes_folder(GError **error);
