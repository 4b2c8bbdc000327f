/*
 * Who allocated memory and who held it: the processes' heaps, from -t heap, or the GPUs' memory.
 * A site is a thread and a stack, and a block counts for the site that allocated it until any
 * thread releases it. Sampled amounts are estimates of the whole.
 */
#pragma once

#include "model/profiles/stack_tally.h"

typedef enum {
    HEAP_OF_PROCESSES,
    HEAP_OF_GPUS,
} HeapKind;

typedef struct {
    gint64 bytes, blocks;
} HeapAmount;

/* All of it is of the window that was asked about. */
typedef struct {
    HeapAmount allocated;
    HeapAmount at_start, at_peak; /* the peak is that of all sites together */
    HeapAmount at_end;            /* of the window, or of its process if that came first */
    gint64 leaked;                /* the bytes of `at_end` whose process was seen to exit */
    gint64 short_lived;           /* blocks that were released within a millisecond */
    gint64 faulted;               /* bytes that were paged in for large blocks, and released */
    gint64 most;                  /* that a site held at once; for several, the sum of those */
    gint64 grown;                 /* what it gained and kept, unless until a last cleanup */
    double variance;              /* of the allocated bytes, through sampling */
} HeapTotals;

typedef struct {
    gint64 thread; /* a globalTid; a globalPid where the thread is unknown */
    guint32 stack;
    TimeWindow span; /* from its first allocation to its last */
    HeapTotals totals;
} HeapSite;

typedef struct {
    Report *report;
    StacksKind stacks;
    Array *sites; /* HeapSite */
    HeapTotals totals;
    gint64 peak_time;
    gboolean knows_leaks; /* of some process: it was followed from its start to its exit */
} Heap;

/* The window's threads choose the sites, and so whose peak it is. */
Heap *heap_new(Report *report, HeapKind kind, ProfileQuery query);
void heap_free(Heap *heap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Heap, heap_free)

/* The sites at one place in the program's own code, as stacks_allocating_frame finds it. */
typedef struct {
    CodePlace place;
    const Frame *frame; /* of its heaviest site; NULL without a stack */
    gint64 thread;      /* of that site too */
    TimeWindow span;
    HeapTotals totals;
} HeapPlace;

/* An array of HeapPlace, in no order. With `by_process`, each process has its own. */
Array *heap_places(const Heap *heap, PlaceKind kind, gboolean by_process);

typedef enum {
    HEAP_ALLOCATED,
    HEAP_AT_PEAK,
    HEAP_AT_END,
} HeapMeasure;

/* In bytes, and blocks as the second weight. A stack begins at the call that allocated. */
Profile *profile_of_heap(Report *report, ProfileQuery query, HeapKind kind, HeapMeasure measure);
