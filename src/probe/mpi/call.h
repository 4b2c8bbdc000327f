/* One traced call, and the parts that trace each kind. They return what the function did. */
#pragma once

#include "probe/mpi/library.h"
#include "probe/source.h"

extern const MpiFunction mpi_functions[MPI_CALL_COUNT];

typedef struct {
    int (*next)(ALL_WORDS);
    Word *arguments;
    const MpiFunction *function;
    uint32_t id;
    uint64_t start;
    uint64_t end;
} Call;

/* Each takes the parameters of weft_mpi_call. */
typedef int Tracer(uint32_t entry, Word *arguments);
Tracer trace_init, trace_new_communicator, trace_requests, trace_collective, trace_other;
Tracer trace_send, trace_receive, trace_other_point_to_point;

extern void *_Atomic next_functions[2 * MPI_CALL_COUNT];
/* NULL if the library lacks it. */
void *find_next(uint32_t entry);
int refuse(uint32_t id);

typedef struct {
    /* Those of the traced call in progress. A boolean would stay set after a longjmp out of it. */
    const Word *arguments;
} MpiThread;

PROBE_INLINE int call_through(const Call *call)
{
    const Word *a = call->arguments;
    if (likely(call->function->arity <= 7))
        return ((int (*)(Word, Word, Word, Word, Word, Word, Word))(void *)call->next)(
            a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    return call->next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                      a[12]);
}

/* `traced` is an expression that uses `call`. Where it is all inline, that stays in registers. */
#define DEFINE_TRACER(name, traced) \
    int name(uint32_t entry, Word *arguments) \
    { \
        Call call = {atomic_load_explicit(&next_functions[entry], memory_order_relaxed), \
                     arguments, &mpi_functions[entry / 2], entry / 2}; \
        if (unlikely(!call.next) && !(call.next = find_next(entry))) \
            return refuse(call.id); \
        MpiThread *thread = THREAD_SCRATCH(MpiThread, API_MPI); \
        if (unlikely(arguments < thread->arguments) || unlikely(!(call.start = source_begin()))) \
            return call_through(&call); \
        thread->arguments = arguments; \
        int result = traced; \
        thread->arguments = NULL; \
        return result; \
    }

PROBE_INLINE void call_write_times(const Call *call, MpiRecordKind kind)
{
    SOURCE_WRITE(SpanRecord, API_MPI, kind, call->id, call->start, call->end);
}

/* Makes the call. One that may block is announced, so that it is seen if it never returns. */
PROBE_INLINE int call_run(Call *call, Word communicator, int32_t peer, int32_t tag)
{
    Writer *writer = call->function->form == FORM_BLOCKING ? writer_enter() : NULL;
    if (writer) {
        *(MpiEntryRecord *)&writer->ring->announced =
            (MpiEntryRecord){record_header(RECORD_API + API_MPI, MPI_RECORD_ENTRY,
                                           sizeof(MpiEntryRecord), call->id, call->start),
                             communicator, peer, tag};
        writer_leave(writer);
    }
    int result = call_through(call);
    call->end = probe_ticks();
    return result;
}

PROBE_INLINE int call_failed(const Call *call, int result)
{
    call_write_times(call, MPI_RECORD_TIMES);
    return result;
}

PROBE_INLINE Word *call_last(const Call *call)
{
    return &call->arguments[call->function->arity - 1];
}

/* The request that a successful call made, or 0. */
PROBE_INLINE Word call_request(const Call *call)
{
    return call->function->form >= FORM_IMMEDIATE ? handle_at(*call_last(call), 0) : 0;
}

PROBE_INLINE int64_t call_count(const Call *call, int index)
{
    Word argument = call->arguments[index];
    return call->function->has_large_counts ? (int64_t)argument : (int)argument;
}

/* Of a count that a type follows. */
PROBE_INLINE int64_t call_bytes(const Call *call, int index)
{
    return bytes_of(call_count(call, index), call->arguments[index + 1]);
}

PROBE_INLINE void call_write(const Call *call, Word communicator, Word request,
                             const MpiTransfer *transfers, uint32_t count)
{
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    uint32_t size = offsetof(MpiCallRecord, transfers) + count * sizeof *transfers;
    MpiCallRecord *record =
        source_reserve(writer, API_MPI, MPI_RECORD_CALL, size, call->id, call->start);
    if (likely(record)) {
        record->end = call->end;
        record->communicator = communicator;
        record->request = request;
        for (uint32_t i = 0; i < count; i++)
            record->transfers[i] = transfers[i];
        writer_commit(writer, size);
    }
    writer_leave(writer);
}
