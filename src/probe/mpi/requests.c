/* Starts, tests and waits. A completed request's handle is wiped, so they are copied first. */
#include "probe/mpi/call.h"
#include "probe/probe.h"

enum {
    REQUESTS_ON_STACK = 32,
    REQUESTS_IN_A_RECORD = 256,
};

typedef struct {
    size_t size;
    uint64_t words[];
} Mapping;

/* Kept from one large call for the next. */
static Mapping *_Atomic spare_mapping;

static void unmap(Mapping *mapping)
{
    if (mapping)
        weft_unmap_memory(mapping, mapping->size);
}

static Mapping *take_mapping(size_t bytes)
{
    size_t size = sizeof(Mapping) + bytes;
    Mapping *mapping = atomic_exchange(&spare_mapping, NULL);
    if (mapping && mapping->size >= size)
        return mapping;
    unmap(mapping);
    mapping = weft_map_memory(2 * size);
    if (mapping)
        mapping->size = 2 * size;
    return mapping;
}

typedef struct {
    int count;
    const int *indices; /* NULL for the first `count` */
    Word statuses;      /* 0 if there are none */
} Outcome;

PROBE_INLINE void write_requests(const Call *call, const Word *handles, Outcome outcome)
{
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    int done = 0;
    do {
        int left = outcome.count - done;
        int stop = done + (left < REQUESTS_IN_A_RECORD ? left : REQUESTS_IN_A_RECORD);
        SpanRecord *record = source_reserve(writer, API_MPI, MPI_RECORD_REQUESTS,
                                            sizeof *record + (stop - done) * sizeof(MpiRequest),
                                            call->id, call->start);
        if (unlikely(!record))
            break;
        record->end = call->end;
        MpiRequest *out = (MpiRequest *)(record + 1);
        for (; done < stop; done++) {
            out->handle = handles[outcome.indices ? outcome.indices[done] : done];
            out->status = outcome.statuses ? status_at(outcome.statuses, done, true)
                                           : (MpiTransfer){PEER_UNKNOWN};
            out += out->handle != mpi.null_request;
        }
        uint32_t size = (char *)out - (char *)record;
        record->header.words = size / 8;
        writer_commit(writer, size);
    } while (done < outcome.count);
    writer_leave(writer);
}

/* How many requests a successful call dealt with; negative if a poll found nothing. */
PROBE_INLINE int count_done(const Call *call, int count, const int **indices)
{
    const Word *arguments = call->arguments;
    bool polls = call->function->form == FORM_POLLING;
    if (call->function->shape == SHAPE_COMPLETE_SOME) {
        int done = *(const int *)arguments[2];
        *indices = (const int *)arguments[3];
        return done > 0 ? done : -polls;
    }
    if (polls && !*(const int *)call_last(call)[-1])
        return -1;
    if (call->function->shape != SHAPE_COMPLETE_ANY)
        return count;
    *indices = (const int *)arguments[2];
    return **indices >= 0 ? 1 : -polls;
}

/* `room` has a handle and a status for each request. */
PROBE_INLINE int trace_in(Call *call, Word requests, int count, Word *room)
{
    Word *handles = room;
    for (int i = 0; i < count; i++)
        handles[i] = handle_at(requests, i);
    Outcome outcome = {0};
    if (call->function->shape >= SHAPE_COMPLETE_ONE) {
        if (*call_last(call) == mpi.ignored_status)
            *call_last(call) = (Word)(room + count);
        outcome.statuses = *call_last(call);
    }

    int result = call_run(call, 0, PEER_UNKNOWN, PEER_UNKNOWN);
    if (likely(!result)) {
        outcome.count = count_done(call, count, &outcome.indices);
    } else {
        /* Some may have been completed all the same. */
        outcome.statuses = 0;
        for (int i = 0; i < count; i++)
            if (handle_at(requests, i) != handles[i])
                handles[outcome.count++] = handles[i];
    }
    if (outcome.count < 0)
        call_write_times(call, MPI_RECORD_FOUND_NOTHING);
    else
        write_requests(call, handles, outcome);
    return result;
}

PROBE_INLINE int run_on_requests(Call *call)
{
    MpiShape shape = call->function->shape;
    bool takes_one =
        shape == SHAPE_START_ONE || shape == SHAPE_FREE_REQUEST || shape == SHAPE_COMPLETE_ONE;
    int count = takes_one ? 1 : (int)call->arguments[0];
    Word requests = call->arguments[!takes_one];

    enum {
        BYTES_EACH = sizeof(Word) + sizeof(AnyStatus)
    };
    Word on_stack[(size_t)REQUESTS_ON_STACK * BYTES_EACH / sizeof(Word)];
    Mapping *mapping = NULL;
    if (unlikely(count < 0 || (count && !requests)) ||
        (count > REQUESTS_ON_STACK && !(mapping = take_mapping((size_t)count * BYTES_EACH))))
        return call_failed(call, call_run(call, 0, PEER_UNKNOWN, PEER_UNKNOWN));
    int result = trace_in(call, requests, count, mapping ? mapping->words : on_stack);
    if (mapping)
        unmap(atomic_exchange(&spare_mapping, mapping));
    return result;
}

DEFINE_TRACER(trace_requests, run_on_requests(&call))
