/* What the recorder keeps of one MPI process, and the parts that turn its events into rows. */
#pragma once

#include "base/containers/key_set.h"
#include "record/sources/apis/api.h"
#include "wire/mpi.h"

extern const MpiFunction mpi_functions[MPI_CALL_COUNT];

/* All of a row of MPI_COLLECTIVES_EVENTS but its times. A `global_tid` of 0 matches no call. */
typedef struct {
    gint64 global_tid, uid, sent, received;
    guint64 handle;
    guint32 function;
    gint32 root;
} CollectiveRow;

typedef struct {
    CollectiveRow last_collective;
    RowValue names[MPI_CALL_COUNT]; /* NULL until they are used */
    gboolean was_missed[MPI_CALL_COUNT];
    gboolean was_called;
    gboolean had_unknown_abi;
    gboolean had_no_world;
    gboolean had_unknown_communicator;
    guint unfinished_calls;
    guint64 folded_polls;
} MpiRun;

typedef struct MpiThread MpiThread;

/* A call, or the part of one that a row is about. */
typedef struct {
    MpiThread *thread;
    gint64 start;
    gint64 end;
    guint32 function;
    gboolean never_returned;
} MpiCall;

struct MpiThread {
    gint64 global_tid;
    gboolean has_rank_row;
    Array *members; /* gint32, of the communicator that it is about to describe */

    gint64 last_start; /* of a call that returned */
    MpiCall entered;   /* its `thread` is set only if it never did */
    MpiEntryRecord entry;

    guint64 polls_in_a_row;
    gint64 last_poll_end;
    MpiCall folded; /* spans the polls that have no row yet */
    guint64 folded_count;
};

typedef struct {
    guint64 handle; /* 0 if the call has none */
    gint64 uid;     /* 0 if it is not known */
} CommunicatorId;

typedef struct {
    guint64 handle;
    guint32 number;
} RecentHandle;

/* What one row is about. A `request` of 0 is none. */
typedef struct {
    MpiCall call;
    CommunicatorId communicator;
    MpiTransfer transfer;
    gint64 request;
} MpiPart;

typedef struct {
    Recording *recording;
    Rows *rows;
    MpiRun *run;
    GPtrArray *threads;
    MpiWorldRecord world;
    gboolean has_world;
    Stretch open; /* while a run of records is decoded, the latest of the window; else empty */

    Array *backlog; /* of events that wait for those of other threads */
    gint64 last_pass;

    KeySet handles;
    Array *communicators; /* by the number of their handle */
    CommunicatorId last_used;
    KeySet lineages;
    Array *lineage_counts;

    KeySet request_handles;
    RecentHandle recent_handles[1 << 6];
    Array *requests; /* by the number of their handle */
    struct Request *spare_requests;
    GHashTable *matched_messages;
    gint64 request_count;

    KeySet unrecorded_keys;
    Array *unrecorded; /* NULL until there are some */
    gint64 last_recorded_start;
} MpiProcess;

/* communicators.c */
void mpi_init_communicators(MpiProcess *process);
void mpi_add_world(MpiProcess *process, gint64 time);
/* FALSE if the record does not fit the members that came before it. */
gboolean mpi_add_communicator(MpiProcess *process, const MpiCall *call,
                              const MpiCommunicatorRecord *record);
CommunicatorId mpi_find_communicator(MpiProcess *process, guint64 handle);
static inline CommunicatorId mpi_communicator(MpiProcess *process, guint64 handle)
{
    if (handle != process->last_used.handle)
        process->last_used = mpi_find_communicator(process, handle);
    return process->last_used;
}
void mpi_free_communicators(MpiProcess *process);

/* calls.c. `part` has the call and the first transfer; `second` is NULL if there is no other. */
void mpi_add_call(MpiProcess *process, MpiPart *part, guint64 communicator, guint64 handle,
                  const MpiTransfer *second);
/* `bytes` are MpiRequests. */
void mpi_add_requests(MpiProcess *process, const MpiCall *call, const void *bytes, size_t size);
void mpi_add_unfinished(MpiProcess *process, const MpiCall *call, const MpiEntryRecord *entry);
void mpi_init_requests(MpiProcess *process);
/* Writes the receives that were never completed, and frees all requests. */
void mpi_abandon_requests(MpiProcess *process);

/* tables.c */
void mpi_write_transfer(MpiProcess *process, const MpiPart *part, OperationKind kind);
void mpi_write_no_message(MpiProcess *process, const MpiPart *part);
void mpi_write_started(MpiProcess *process, const MpiPart *part, OperationKind kind);
void mpi_write_collective(MpiProcess *process, const MpiPart *part, gint64 received);
/* In the table of its function, with nothing but its times and request. */
void mpi_write_plain(MpiProcess *process, const MpiCall *call, gint64 request);
void mpi_write_empty_poll(MpiProcess *process, const MpiCall *call);
void mpi_end_polling(MpiProcess *process, MpiThread *thread);

static inline const char *mpi_call_name(const MpiCall *call)
{
    return mpi_functions[call->function].profiling_name + 1;
}
