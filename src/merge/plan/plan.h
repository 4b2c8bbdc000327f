/* A first look at every input, which settles the hosts and the time of the merged report. */
#pragma once

#include "merge/plan/align.h"
#include "report/enums.h"

/* What places the recordings in the merged report's time. */
typedef enum {
    ALIGN_BY_MESSAGES, /* the hosts' clocks, corrected by MPI's messages */
    ALIGN_BY_CLOCKS,
    ALIGN_BY_STARTS, /* every recording begins at 0 */
} Alignment;

typedef struct {
    const char *const *inputs;
    Alignment alignment;
    Array *lacks; /* gains the Lacks of the inputs */
} MergeRequest;

typedef struct {
    char *path;
    char *host_name; /* NULL if it does not say */
    char *clock_name;
    gint64 clock_start; /* on that clock */
    gint64 duration;
    gint64 wall_start, monotonic_start; /* -1 if it does not say */
    gint64 correction;                  /* of its start, by messages */
    gboolean is_merged;
} Input;

typedef struct {
    Severity severity;
    char *text;
} PlanNote;

typedef struct {
    guint count;
    Input *inputs;
    InputClock *clocks;
    gint64 duration;
    gint64 wall_start, monotonic_start; /* of time 0, on the first input's host; or -1 */
    Array *notes;                       /* PlanNote */
} Plan;

Plan *plan_new(const MergeRequest *request, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

void plan_note(Plan *plan, Severity severity, const char *format, ...) G_GNUC_PRINTF(3, 4);
