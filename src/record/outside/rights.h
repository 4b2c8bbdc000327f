/* Whether weft may look into another process, and if not, why not and what would allow it. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Its memory, and the place where a thread of it is blocked. The error is a clause. */
gboolean rights_may_read(guint32 pid, GError **error);
/* For a refusal that weft does not meet on itself. It sets `error` and is FALSE. */
gboolean rights_explain(guint32 pid, GError **error);

/* What the kernel goes by. */
typedef struct {
    uid_t user; /* ours, unless the process has another as its real, effective or saved one */
    gboolean is_other_user, is_other_group;
    gboolean we_are_root, we_may_trace; /* the second is CAP_SYS_PTRACE */
    gboolean is_undumpable, has_other_capabilities, is_in_other_user_namespace;
    gint64 yama_scope; /* 0 if Yama has no part in the refusal */
} AccessFacts;

char *rights_obstacle(const AccessFacts *facts);
