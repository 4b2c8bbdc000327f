/* What a rule works with while it runs. */
#pragma once

#include "analysis/rules/rules.h"
#include "analysis/stats/common.h"

struct RuleRun {
    Report *report;
    TimeWindow window;
    const double *options; /* in the order of the rule's */
    struct Ranking *ranking;
};

/* `cells` has one for each of the rule's columns. Their texts must outlive the run. */
void rule_found(RuleRun *run, Finding finding, const Value *cells, size_t count);
#define RULE_FOUND(run, finding, ...) \
    rule_found(run, finding, (const Value[]){__VA_ARGS__}, \
               G_N_ELEMENTS(((const Value[]){__VA_ARGS__})))

/* The last columns of a rule about OS calls. `caller` is a Frame, or NULL. */
/* clang-format off */
#define CALL_SITE_COLUMNS \
    {"Start", COLUMN_TIME, HOLDS_TIMESTAMP}, {"PID", COLUMN_ID}, {"TID", COLUMN_ID}, {"Call"}, {"Caller"}, {"Module"}
/* clang-format on */
#define CALL_SITE_CELLS(start, thread, call, caller) \
    value_int(start), cell_pid(run->report, thread), cell_tid(run->report, thread), \
        value_text(call), value_text((caller) ? (caller)->function : NULL), \
        value_text((caller) ? frame_module_name(caller) : NULL)

static inline Finding finding_on_thread(gint64 cost, TimeWindow span, gint64 global_tid)
{
    return (Finding){cost, span.start, time_between(span.start, span.end), global_tid};
}

static inline Finding finding_on_gpu(gint64 cost, TimeWindow span, gint64 global_pid, gint64 device,
                                     gint64 stream)
{
    return (Finding){cost,   span.start, time_between(span.start, span.end), global_pid, TRUE,
                     device, stream};
}
