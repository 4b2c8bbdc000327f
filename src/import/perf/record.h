/* The fields of the kernel's records, which each event lays out by its attributes. */
#pragma once

#include "import/perf/header.h"

#define NO_TASK G_MAXUINT32

/* What a sample and the trailer of any other record have in common. */
typedef struct {
    const PerfEvent *event; /* NULL for one of perf's own records, or an id that no event has */
    guint64 id;
    guint64 time;     /* 0 if unknown, as for what perf found running when it began */
    guint32 pid, tid; /* or NO_TASK */
    gint32 cpu;       /* -1 if unknown */
} RecordOrigin;

RecordOrigin record_origin(const PerfHeader *header, guint32 type, Cursor body);

typedef struct {
    guint64 ip, period;
    Cursor counts;   /* for record_next_count; empty without PERF_SAMPLE_READ */
    Cursor chain;    /* of 64-bit words */
    Cursor raw;      /* a tracepoint's fields */
    Cursor branches; /* only if they are the processor's record of the calls under way */
    guint64 abi;
    Cursor registers, stack;
} PerfSample;

/* FALSE if it is too short for its fields. */
gboolean record_decode_sample(const PerfEvent *event, Cursor body, PerfSample *sample);
/* With `perf record -e {a,b}:S`, a sample holds the counts of a whole group. */
gboolean record_next_count(const PerfEvent *event, Cursor *counts, guint64 *count, guint64 *id);
