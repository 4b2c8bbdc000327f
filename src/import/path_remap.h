/* Rules of the form OLD=NEW, for files that were elsewhere on the machine that a profile is from.
 */
#pragma once

#include <glib.h>

/* `rules` ends with NULL, or is NULL. */
gboolean path_remap_check(const char *const *rules, GError **error);
/* By the rule with the longest OLD that is `path` or a folder of it; else a plain copy. */
char *path_remap(const char *const *rules, const char *path);
