/* Opening perf events: one on each CPU, inherited by all of the program's threads and children. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "record/core/options.h"
#include "record/sources/events/event.h"

typedef struct {
    gboolean samples;
    guint64 frequency;
    BacktraceMethod backtrace;
    gboolean switches;
    const EventSpec *event; /* to sample every `period` times, in place of CPU time */
    guint64 period;
    const char *program; /* the command that is about to run, or NULL */
    gboolean only_rings; /* for other events to write to */
    gboolean attaches;   /* the rings are weft's own, and perf_follow starts the events */
    gboolean wakes_at_each_sample;
    gboolean
        starts_off; /* until perf_events_switch; other events then tell of tasks and mappings */
} PerfRequest;

typedef struct {
    int fd;
    guint32 cpu;
    struct perf_event_mmap_page *page;
    const guint8 *data;
    size_t size;
    guint64 tail;
    guint64 head;
    guint64 next_time; /* of the record at `tail`; G_MAXUINT64 if there is none */
    guint64 lost;
    gboolean has_ids;   /* each record has that of its event, after its time */
    guint32 last_ended; /* the last thread whose end was in it */
} PerfRing;

typedef struct {
    struct perf_event_attr attributes; /* as the kernel accepted them */
    guint64 frequency;                 /* of the samples of CPU time that are to be kept, or 0 */
    Array *rings;
    Array *followers; /* the descriptors of other events that write to the rings */
    /* NULL unless a thread may have two events on a CPU. By tid, the id that counts in each ring.
     */
    GHashTable *chosen_ids;
    GHashTable *spawners;
    size_t ring_bytes;
    gboolean shrunk; /* the limit on locked memory made the rings small enough to matter */
} PerfEvents;

/* The events start at the next exec of `pid`. An error says why not, and how to mend that. */
PerfEvents *perf_events_open(pid_t pid, const PerfRequest *request, GError **error);
/* Makes `attributes` fit a ring of that size. */
void perf_size_for_ring(struct perf_event_attr *attributes, size_t ring);
/* For those that started off. */
void perf_events_switch(const PerfEvents *events, gboolean on);
void perf_events_free(PerfEvents *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfEvents, perf_events_free)
