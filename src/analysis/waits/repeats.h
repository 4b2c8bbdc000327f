/* A range that the program repeats, such as a time step: its start-up, steady state and outliers.
 */
#pragma once

#include "analysis/waits/shares.h"
#include "model/events/nvtx_ranges.h"

enum {
    MOST_OUTLIERS = 3,
};

typedef struct {
    TimeWindow window;
    const char *name;   /* "step 137", counting from 0; NULL if its number is not known */
    PathShare share;    /* what most of its time went to */
    const char *inside; /* a range or function that holds that and that others lack, or NULL */
} Outlier;

typedef struct {
    const char *name;
    gint64 count, median;
    gint64 thread_count; /* all in one process */
    gint64 slow_count;   /* of the first ones, which belong to the start-up */
    TimeWindow startup, steady;
    Array *startup_shares, *steady_shares; /* condensed; the latter may be NULL */
    Outlier outliers[MOST_OUTLIERS];       /* the longest first */
    gint64 outlier_count;                  /* there may be more than are kept */
} Repeats;

/*
 * NvtxRange, with folded names, as the next needs them: of very many, only the first and the long
 * ones. NULL if there are none. They may be read while the waits are.
 */
const Array *repeats_ranges(Report *report);
/* "step" for "step 12" and "step_13". `known` has a `const char *` for each that was asked for. */
const char *range_stem(Report *report, Groups *known, const NvtxRange *range);
/* Of the range that takes up most of the path's time. NULL if none is repeated often enough. */
Repeats *repeats_on(const CriticalPath *path);
void repeats_free(Repeats *repeats);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repeats, repeats_free)
