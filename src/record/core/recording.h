/* What all sources of a running recording share. The draining thread owns it. */
#pragma once

#include "record/core/clock.h"
#include "record/core/options.h"
#include "record/core/self_sampled.h"
#include "record/core/tasks.h"
#include "record/core/triggers.h"
#include "record/core/window.h"
#include "record/journal/journal.h"
#include "record/journal/rows.h"
#include "record/stacks/unwinding.h"
#include "report/enums.h"

/* For a source that adds to what the kernel reports. All zeros is none. */
typedef struct {
    void *data;
    /* In order of time. `state` is what the thread is in from now on. */
    void (*switched)(void *data, TaskId id, SystemId system_id, gint64 time, ThreadState state);
    /* It may add to `job`, which is about to be unwound. */
    void (*sampled)(void *data, TaskId id, SystemId system_id, StackJob *job);
} KernelObserver;

typedef struct {
    const RecordOptions *options;
    Clock clock;
    Window window;
    Journal *journal;
    Rows *rows;
    Tasks *tasks;
    LineFinder *lines; /* NULL if none are wanted */
    Unwinding *unwinding;
    Unsampled *unsampled; /* NULL unless CPU time is sampled */
    SelfSampled *self_sampled;
    struct EarlyStarts *early_starts;
    Triggers *triggers; /* NULL without --snapshot-when */

    /* These three are settled when perf events are opened or refused. */
    Sampler sampler;
    gint64 sample_period_ns; /* 0 if a sample stands for occurrences of an event */
    gboolean kernel_reports_tasks;
    KernelObserver observer;

    gboolean is_switched_on; /* a window is open, is about to be, or has just been */
    guint32 report_count;    /* of those that were made before the last */
    guint32 segment;         /* counts the journal's Segment records */
    int kill_signal;         /* for the program, if the window wants it killed */
    gboolean is_reporting;   /* a report is about to be made, so nothing should be held back */
    gboolean is_ending;      /* and it is the last */
} Recording;

/* Makes all that follows `rows` ready for the events of `pid`, which runs `program` from now on. */
gboolean recording_start(Recording *recording, pid_t pid, const char *program, GError **error);
/* From now on nothing refers to an earlier stack or file, so that a cut can drop those. */
void recording_begin_segment(Recording *recording, gint64 now);
/* Completes the journal. No source may be left. */
void recording_finish(Recording *recording, gint64 end);
void recording_deinit(Recording *recording);

/* Says something on stderr, and keeps it for DIAGNOSTIC_EVENT. */
void recording_note(Recording *recording, Severity severity, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Every command line passes through this on its way to the journal. */
char *command_line_to_store(CommandLinesOption option, const char *const *argv);
