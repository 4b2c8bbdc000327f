/* CUDA calls, by time and by correlation id. Names are interned. */
#pragma once

#include "base/containers/lists.h"
#include "model/events/span_list.h"

enum {
    /* In place of a number that the file does not give. */
    GPU_UNKNOWN = NO_ID,
};

typedef struct {
    const char *name; /* as recorded: cudaMalloc_v3020 */
    gint32 result;
} CudaOutcome;

/* A trace holds millions of these, so the last is no wider than CUPTI's. */
typedef struct {
    gint64 start, end;
    gint64 thread;
    gint64 correlation;
    guint32 outcome;
    gint32 callchain; /* for stacks_find, or GPU_UNKNOWN */
} CudaCall;

typedef struct {
    SpanList list;   /* CudaCall */
    Array *outcomes; /* CudaOutcome */
    Lists by_id;     /* for each process, the positions of its calls in order of correlation id */
    KeySet threads;  /* that made any, in order of their first */
} CudaCalls;

const CudaCalls *report_cuda_calls(Report *report);

static inline guint cuda_call_count(const CudaCalls *calls)
{
    return calls->list.spans->len;
}

static inline const CudaCall *cuda_call_at(const CudaCalls *calls, guint32 position)
{
    return &array_index(calls->list.spans, CudaCall, position);
}

static inline const CudaOutcome *cuda_call_outcome(const CudaCalls *calls, const CudaCall *call)
{
    return &array_index(calls->outcomes, CudaOutcome, call->outcome);
}

static inline const char *cuda_call_name(const CudaCalls *calls, const CudaCall *call)
{
    return cuda_call_outcome(calls, call)->name;
}

/* The first after `call`, or of all, that touches the time from `window`'s start to its end. */
static inline const CudaCall *cuda_call_after(const CudaCalls *calls, TimeWindow window,
                                              const CudaCall *call)
{
    guint next = span_list_next(&calls->list, window, call ? call - cuda_call_at(calls, 0) + 1 : 0);
    return next < cuda_call_count(calls) ? cuda_call_at(calls, next) : NULL;
}

#define foreach_cuda_call(call, calls, window) \
    for (const CudaCall *call = NULL; (call = cuda_call_after(calls, window, call));)

/* Where the last search ended. The next is quick if it is for a near id. It starts as zeros. */
typedef struct {
    gint64 process;
    const Array *positions;
    guint at;
} CudaCallSearch;

/* The call with that correlation id in the process of `global_id`, or NULL. */
const CudaCall *cuda_call_find(const CudaCalls *calls, CudaCallSearch *search, gint64 global_id,
                               gint64 correlation);
/* The same, for a single search. */
const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation);
