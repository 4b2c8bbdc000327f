/* The kernel's list of tracepoints. It is only read: nothing is mounted, and nothing switched on.
 */
#pragma once

#include <glib.h>

/* The folder "events" of a mounted tracefs. The error says what to do. */
char *tracefs_find(GError **error);

/*
 * The tracepoints that `pattern` names, each as "system:event", in order. It is SYSTEM/EVENT,
 * SYSTEM:EVENT, or a system or an event alone, and may have a shell's wildcards.
 */
GPtrArray *tracefs_list(const char *root, const char *pattern);

char *tracefs_read_format(const char *root, const char *name, GError **error);
gboolean tracefs_read_id(const char *root, const char *name, guint64 *id, GError **error);
