/*
 * Tells the recorder who is in each new communicator. Nothing here communicates, so a job in which
 * only some ranks are profiled cannot hang.
 */
#include <errno.h>
#include <stdlib.h>

#include "probe/mpi/call.h"

enum {
    MEMBERS_IN_A_RECORD = 256,
    THREADS_SERIALIZED = 2,
};

static uint64_t job_id(void)
{
    uint64_t hash = 0;
    for (const char *at = getenv("PMIX_NAMESPACE") ?: ""; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 0x100000001b3;
    return hash;
}

static void write_world(const Call *call)
{
    MpiWorldRecord world = {.abi = mpi.abi};
    if (mpi.abi != ABI_UNKNOWN) {
        world.rank = ASK_NUMBER(Comm_rank, mpi.world);
        world.size = ASK_NUMBER(Comm_size, mpi.world);
        int level = 0;
        ASK(Query_thread, &level);
        world.any_thread_calls = level >= THREADS_SERIALIZED;
    }
    uint64_t job = job_id();
    SOURCE_WRITE(MpiWorldRecord, API_MPI, MPI_RECORD_WORLD, call->id, call->end, job, mpi.world,
                 mpi.self, world.rank, world.size, world.abi, world.any_thread_calls);
}

static int run_init(Call *call)
{
    int result = call_run(call, 0, PEER_UNKNOWN, PEER_UNKNOWN);
    if (!result) {
        int saved_errno = errno;
        library_identify();
        write_world(call);
        errno = saved_errno;
    }
    call_write_times(call, MPI_RECORD_TIMES);
    return result;
}

static void write_ranks(const Call *call, const int *ranks, int count)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    uint32_t size = sizeof(RecordHeader) + (count + 1) / 2 * sizeof(uint64_t);
    RecordHeader *record =
        source_reserve(writer, API_MPI, MPI_RECORD_MEMBERS, size, count, call->end);
    if (record) {
        arch_copy(record + 1, ranks, count * sizeof *ranks);
        writer_commit(writer, size);
    }
    writer_leave(writer);
}

/* Frees `group`. */
static void write_members(const Call *call, Word group, int size)
{
    Word world = 0;
    ASK(Comm_group, mpi.world, &world);
    for (int done = 0; done < size; done += MEMBERS_IN_A_RECORD) {
        int count = size - done < MEMBERS_IN_A_RECORD ? size - done : MEMBERS_IN_A_RECORD;
        int local[MEMBERS_IN_A_RECORD], in_world[MEMBERS_IN_A_RECORD];
        for (int i = 0; i < count; i++)
            local[i] = done + i;
        ASK(Group_translate_ranks, group, count, local, world, in_world);
        write_ranks(call, in_world, count);
    }
    ASK(Group_free, &world);
    ASK(Group_free, &group);
}

static void describe(const Call *call, Word communicator)
{
    MpiShape shape = call->function->shape;
    int rank = 0, local_size = 0, remote_size = 0;
    /* The communicator from MPI_Comm_idup may not be used until its request completes. */
    if (shape != SHAPE_DUPLICATE) {
        Word local = 0, remote = 0;
        rank = ASK_NUMBER(Comm_rank, communicator);
        local_size = ASK_NUMBER(Comm_size, communicator);
        ASK(Comm_group, communicator, &local);
        write_members(call, local, local_size);
        if (ASK_NUMBER(Comm_test_inter, communicator)) {
            remote_size = ASK_NUMBER(Comm_remote_size, communicator);
            ASK(Comm_remote_group, communicator, &remote);
            write_members(call, remote, remote_size);
        }
    }
    SOURCE_WRITE(MpiCommunicatorRecord, API_MPI, MPI_RECORD_COMMUNICATOR, call->id, call->end,
                 communicator, shape >= SHAPE_CONNECT ? 0 : handle_of(call->arguments[0]), rank,
                 local_size, remote_size,
                 shape == SHAPE_DERIVE_GROUP ? (int)call->arguments[2] : -1);
}

static int make_communicator(Call *call)
{
    int result = call_run(call, 0, PEER_UNKNOWN, PEER_UNKNOWN);
    if (result)
        return call_failed(call, result);
    bool is_last = call->function->form != FORM_IMMEDIATE && call->function->shape != SHAPE_SPAWN;
    Word communicator = handle_at(call_last(call)[is_last ? 0 : -1], 0);
    int saved_errno = errno;
    if (communicator != mpi.null_communicator)
        describe(call, communicator);
    errno = saved_errno;
    call_write(call, 0, call_request(call), NULL, 0);
    return result;
}

DEFINE_TRACER(trace_init, run_init(&call))

DEFINE_TRACER(trace_new_communicator, make_communicator(&call))
