/* --snapshot-when: watches NVTX ranges for an instance that runs too long. */
#pragma once

#include "record/core/options.h"
#include "record/core/tasks.h"
#include "record/journal/nvtx_code.h"

/* Snapshots are triggered no more often than this. Of what comes sooner, the slowest waits. */
#define TRIGGER_INTERVAL_NS 1000000000

typedef struct {
    const TriggerRule *rule;
    char *name;
    gint64 thread;     /* that ended it, or else began it */
    gint64 start, end; /* the end is G_MAXINT64 while it is open */
} SlowRange;

void slow_range_free(SlowRange *range);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SlowRange, slow_range_free)

typedef struct Triggers Triggers;

Triggers *triggers_new(const SessionOptions *options, Tasks *tasks);
void triggers_free(Triggers *triggers);

/* `name` may be NULL. */
void triggers_see(Triggers *triggers, gint64 thread, const NvtxEvent *event, GBytes *name);
/* Its pushed ranges end with it. */
void triggers_end_thread(Triggers *triggers, gint64 thread);
/* Notices the ranges that have been open for longer than --keep-last. */
void triggers_end_pass(Triggers *triggers, gint64 now);

/* The range that is due a snapshot, or NULL. At the recording's end, `now` is G_MAXINT64. */
SlowRange *triggers_take(Triggers *triggers, gint64 now);
/* The start of the earliest range that may yet get a snapshot, or G_MAXINT64. */
gint64 triggers_earliest_start(const Triggers *triggers);
/* Adds a note for each rule that has never named a range, as when it is misspelt. */
void triggers_note_unmatched(const Triggers *triggers, GPtrArray *notes);
/* Begins again for another report. Returns how many slow ranges the caps left without a snapshot.
 */
guint64 triggers_reset(Triggers *triggers);
