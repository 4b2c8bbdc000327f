/* Turns a trace's events, in order of time, into the rows that a recording would have. */
#pragma once

#include <jansson.h>

#include "base/containers/arrays.h"
#include "import/import.h"
#include "import/trace/event.h"

typedef struct PythonCalls PythonCalls;

typedef struct {
    EventId id;
    guint32 pid;         /* in the report; 0 until it has an event */
    Name *name;          /* by the metadata */
    gboolean has_python; /* and so the NVTX domain of that name */
} TraceProcess;

typedef struct {
    EventId id;
    guint32 process;   /* its position */
    gint64 global_tid; /* 0 until it has an event */
    Name *name;
    Array *python_calls; /* those under way; NULL if it has had none */
    gint64 python_time;  /* up to which their time has been written */
} TraceThread;

/* A launch's shared memory, grid and block. */
enum {
    FIRST_SHAPE_ARGUMENT = ARGUMENT_SHARED_MEMORY,
    SHAPE_ARGUMENTS = ARGUMENT_BLOCK + 3 - FIRST_SHAPE_ARGUMENT,
};

/* What GPU work needs of the call that caused it. */
typedef struct {
    gint64 process, bytes;
    guint32 shape[SHAPE_ARGUMENTS];
} Call;

typedef struct {
    Import *import;
    ReportWriter *writer;
    Names *names;
    gint64 end;

    Groups processes, threads;
    guint32 spare_count;
    Groups skipped; /* a count for each reason */

    GHashTable *open_spans, *flows;
    Groups counters;
    KeySet categories; /* named, by process */
    gint64 category_count, range_count;

    guint32 launcher;        /* the position of a thread that calls the GPU's API, plus one */
    gboolean has_launchers;  /* in several processes */
    Groups calls;            /* Call, by correlation */
    GHashTable *allocations; /* the addresses of GPU memory */
    KeySet devices;          /* by process */
    guint64 kernel_count, copies_without_size;
    PythonCalls *python;
} Conversion;

Conversion conversion_init(Import *import, Names *names);
void conversion_clear(Conversion *conversion);

/* The thread of an event, which is valid until the next call. It does not yet count as used. */
TraceThread *conversion_find_thread(Conversion *conversion, const Event *event);
/* These two give GlobalIds, and see to it that the names are written. */
gint64 conversion_use_thread(Conversion *conversion, TraceThread *thread);
gint64 conversion_use_process(Conversion *conversion, const TraceThread *thread);
TraceProcess *conversion_process_of(const Conversion *conversion, const TraceThread *thread);
void conversion_write_names(Conversion *conversion, const json_t *facts);

Value conversion_string(Conversion *conversion, Name *name);
/* `what` is static and plural, such as "counters without a value". */
void conversion_skip(Conversion *conversion, const char *what);

/* spans.c */
void spans_init(Conversion *conversion);
void spans_add(Conversion *conversion, const Event *event, TraceThread *thread);
void spans_add_range(Conversion *conversion, const Event *event, TraceThread *thread,
                     gint64 domain);
void spans_add_level(Conversion *conversion, gint64 process, const char *lane, const char *unit,
                     gint64 time, double value);
void spans_finish(Conversion *conversion);

/* gpu.c. Whether it is a call of a GPU's API; whether it is that or anything else about a GPU. */
gboolean event_is_gpu_call(const Event *event);
gboolean gpu_add(Conversion *conversion, const Event *event, TraceThread *thread);
void gpu_finish(Conversion *conversion, const json_t *facts);

/* python.c */
void python_add_call(Conversion *conversion, Event *event, TraceThread *thread);
/* A row of WEFT_STACKS for a CUDA call, or 0. */
gint64 python_stack_at(Conversion *conversion, TraceThread *thread, gint64 time);
void python_finish(Conversion *conversion);
