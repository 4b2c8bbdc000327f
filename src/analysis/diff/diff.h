/* Two sets of runs, compared entry by entry. docs/diff.md gives the method. */
#pragma once

#include "analysis/diff/function_names.h"
#include "analysis/table.h"

#define DIFF_FALSE_ALARM_CHANCE 0.05

/* The entries of one source in one unit: a Sheet, across the runs. */
typedef struct {
    const DiffSource *source;
    const char *unit, *subject;
    guint runs[SIDE_COUNT];    /* that it is averaged over */
    double period[SIDE_COUNT]; /* the longest */
    double total[SIDE_COUNT];  /* of a run, on average */
} Family;

typedef struct {
    double mean, count; /* for one run */
    double squares;     /* of the runs' distances from the mean */
    double within;      /* the same for the spans of the last run, from their own mean */
    double in_callees;  /* of a function, in one run that has samples in the function itself */
} Amount;

typedef struct {
    const Family *family;
    const char *name;
    const char *detail; /* of its largest reading, or NULL */
    DiffLevel level;
    gboolean is_idle;
    gint64 place; /* in the order of first appearance */
    Amount sides[SIDE_COUNT];

    double margin;              /* half of the change's 95% confidence interval */
    double p;                   /* adjusted for the number of entries */
    double score;               /* what it is ranked by */
    double moved, moved_margin; /* the part of its growth that other entries gave up */
} DiffEntry;

/* What a reader should know. */
typedef struct {
    char *text;
    char *name; /* from outside, to take the place of the %s in `text`; or NULL */
} DiffNote;

typedef struct {
    GPtrArray *runs[SIDE_COUNT]; /* DiffRun */
    Array *entries;              /* DiffEntry, ranked: times first, and `wall` last */
    const DiffEntry *wall;       /* NULL if a side has none */
    Array *notes;                /* DiffNote */
    gboolean is_exact;           /* a single pair of simulations, which have no noise */

    GPtrArray *families;
    FunctionNames *function_names;
    TextSet texts;   /* of the families */
    TextStore names; /* of the entries, in their order */
} Diff;

/* Keeps a reference to each list of DiffRuns. Neither may be empty. */
Diff *diff_new(GPtrArray *old_runs, GPtrArray *new_runs);
/* Tells the reader that some runs were read without their Python frames. */
void diff_note_native_stacks(Diff *diff);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

static inline double diff_change(const DiffEntry *entry)
{
    return entry->sides[SIDE_NEW].mean - entry->sides[SIDE_OLD].mean;
}

static inline double diff_size(const DiffEntry *entry)
{
    return MAX(ABS(entry->sides[SIDE_OLD].mean), ABS(entry->sides[SIDE_NEW].mean));
}

static inline gboolean diff_is_beyond_noise(const DiffEntry *entry)
{
    return entry->p <= DIFF_FALSE_ALARM_CHANCE;
}

/* "slower" or "faster"; "more" or "less" for what is not time; else "noise". */
const char *diff_verdict(const DiffEntry *entry);
/* Whether it is enough of a run to fail a check. */
gboolean diff_is_large(const Diff *diff, const DiffEntry *entry);
/* Whether it is large, slower by more than `percent`, and beyond noise. */
gboolean diff_is_slower(const Diff *diff, const DiffEntry *entry, double percent);
/* Whether it is still so without the work that only moved into it. */
gboolean diff_fails(const Diff *diff, const DiffEntry *entry, double percent);
/* Whether the program failed there, and that or worse is commoner than among the old runs. */
gboolean diff_ended_worse(const Diff *diff, const DiffRun *new_run);
/* The Lacks of all runs. The caller frees them. */
Array *diff_lacks(const Diff *diff);

/* The steps of diff_new, after the entries are gathered. */
void diff_judge(Diff *diff);
void diff_find_moved_work(Diff *diff);
void diff_rank(Diff *diff);
