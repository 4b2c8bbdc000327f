/* Joins reports into one. Only one of them is open at a time. docs/clusters.md has the rules. */
#pragma once

#include <glib.h>

/* What places the recordings in the merged report's time. */
typedef enum {
    ALIGN_BY_MESSAGES, /* the hosts' clocks, corrected by MPI's messages */
    ALIGN_BY_CLOCKS,
    ALIGN_BY_STARTS, /* every recording begins at 0 */
} Alignment;

typedef struct {
    const char *const *inputs;
    Alignment alignment;
    GArray *lacks; /* gains the Lacks of the inputs */
} MergeRequest;

/* `notes` gains what the user should be told, as texts to free; the report holds them too. */
gboolean merge_reports(const MergeRequest *request, const char *path, gboolean overwrite,
                       GPtrArray *notes, GError **error);
