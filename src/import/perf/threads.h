/* Hands the recorder's Tasks what a perf.data tells of threads: lives, names and switches. */
#pragma once

#include "import/perf/reader.h"
#include "import/perf/tracepoints.h"
#include "record/core/tasks.h"

typedef struct {
    Tasks *tasks;
    Journal *journal;
    const PerfHeader *header;
    gint64 time;          /* of the record that is being taken; it never goes back */
    guint32 launched_pid; /* 0 unless perf started the program */
    gboolean has_command, has_switches;
    guint64 end_count;
    gboolean is_listing; /* the record is one that perf made of what it found in /proc */
    Groups by_tid;       /* a tracepoint names the next thread by its tid alone */
    guint described_events;
    gboolean has_switch_records, covers_some_cpus;
} PerfThreads;

PerfThreads perf_threads_init(Journal *journal, const Window *window, const PerfHeader *header);
/* Leaves out the threads that perf only listed, of which a whole machine has thousands. */
void perf_threads_finish(PerfThreads *threads);
void perf_threads_clear(PerfThreads *threads);

/* It is started if it was not known. */
TaskId perf_threads_notice(PerfThreads *threads, guint32 pid, guint32 tid);
/* FALSE if the record is too short. */
gboolean perf_threads_take_name(PerfThreads *threads, const PerfDataRecord *record);
gboolean perf_threads_take_fork_or_exit(PerfThreads *threads, const PerfDataRecord *record);
void perf_threads_take_switch(PerfThreads *threads, const PerfDataRecord *record);
void perf_threads_take_tracepoint(PerfThreads *threads, const RecordOrigin *origin,
                                  TracepointHit hit);
