/* MPI. docs/mpi.md says which call goes where. */
#pragma once

/* clang-format off */
#define MPI_TABLES(T) \
    T(MPI_RANKS, "The rank of each thread that called MPI") \
    T(MPI_COMMUNICATORS, "Communicators, a row for each member") \
    T(MPI_P2P_EVENTS, "Sends, receives and probes; MPI_Sendrecv has a row for each direction") \
    T(MPI_COLLECTIVES_EVENTS, "Collective calls") \
    T(MPI_START_WAIT_EVENTS, "Starts, tests and waits, a row for each request started or completed") \
    T(MPI_OTHER_EVENTS, "Other MPI calls") \
    T(WEFT_MPI_STARTS, "The message of each start of a persistent request, named after the call that made the request") \
    T(WEFT_MPI_POLLS, "Long runs of tests and probes that found nothing, a row for each run") \
    T(WEFT_MPI_UNRECORDED, "Operations outside the capture window, counted so that later ones can be paired")

#define MPI_RANKS_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Thread") \
    C(rank, INT, PLAIN, "Rank in MPI_COMM_WORLD")

#define MPI_COMMUNICATORS_COLUMNS(C) \
    C(rank, INT_OR_NULL, PLAIN, "The member's rank in MPI_COMM_WORLD") \
    C(timestamp, INT_OR_NULL, TIME, "Time of creation") \
    C(commHandle, INT_OR_NULL, PLAIN, "Its handle in that rank") \
    C(parentHandle, INT_OR_NULL, PLAIN, "Handle of the communicator that it was made from") \
    C(localRank, INT_OR_NULL, PLAIN, "The member's rank in it") \
    C(size, INT_OR_NULL, PLAIN, "Number of members; of both groups in an intercommunicator") \
    C(groupRoot, INT_OR_NULL, PLAIN, "World rank of rank 0 of the member's group") \
    C(groupRootUid, INT_OR_NULL, EXTERNAL_ID, "With groupRoot, identifies the group") \
    C(members, TEXT_OR_NULL, PLAIN, "World ranks of the peers in order, such as 0-3,8; ? for one of another world") \
    C(commUid, INT_OR_NULL, EXTERNAL_ID, "Identifies the communicator, and is the same in all ranks")

#define MPI_OTHER_EVENTS_COLUMNS(C) \
    C(start, INT, TIME, "Start time") \
    C(end, INT_OR_NULL, TIME, "End time; NULL if the call never returned") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(textId, INT_OR_NULL, STRING, "Function, in StringIds")

#define MPI_IN_COMMUNICATOR_COLUMNS(C) \
    MPI_OTHER_EVENTS_COLUMNS(C) \
    C(commHandle, INT_OR_NULL, PLAIN, "Handle of the communicator") \
    C(commUid, INT_OR_NULL, EXTERNAL_ID, "The communicator, in MPI_COMMUNICATORS")

#define MPI_REQUEST_COLUMN(C) \
    C(requestHandle, INT_OR_NULL, PLAIN, "The request; weft numbers those of a process from 1")

#define MPI_P2P_EVENTS_COLUMNS(C) \
    MPI_IN_COMMUNICATOR_COLUMNS(C) \
    C(tag, INT_OR_NULL, PLAIN, "Tag; -1 for a wildcard that no message resolved") \
    C(remoteRank, INT_OR_NULL, PLAIN, "The peer's rank in the communicator; -1 likewise, -2 if there was no message") \
    C(size, INT_OR_NULL, PLAIN, "Bytes sent or received") \
    MPI_REQUEST_COLUMN(C)
#define WEFT_MPI_STARTS_COLUMNS MPI_P2P_EVENTS_COLUMNS

#define MPI_COLLECTIVES_EVENTS_COLUMNS(C) \
    MPI_IN_COMMUNICATOR_COLUMNS(C) \
    C(rootRank, INT_OR_NULL, PLAIN, "The root's rank in the communicator") \
    C(size, INT_OR_NULL, PLAIN, "Bytes that this rank put in") \
    C(recvSize, INT_OR_NULL, PLAIN, "Bytes that it got") \
    MPI_REQUEST_COLUMN(C)

#define MPI_START_WAIT_EVENTS_COLUMNS(C) \
    MPI_OTHER_EVENTS_COLUMNS(C) \
    MPI_REQUEST_COLUMN(C)

#define WEFT_MPI_POLLS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT, THREAD, "Thread") \
    C(textId, INT, STRING, "The first function, in StringIds") \
    C(calls, INT, PLAIN, "Number of calls")

#define WEFT_MPI_UNRECORDED_COLUMNS(C) \
    C(timestamp, INT, TIME, "When the last of them began") \
    C(globalTid, INT, THREAD, "A thread of the rank") \
    C(commUid, INT, EXTERNAL_ID, "The communicator") \
    C(kind, INT, PLAIN, "0 for sends, 1 for receives, 2 for collective calls") \
    C(tag, INT_OR_NULL, PLAIN, "Tag") \
    C(remoteRank, INT_OR_NULL, PLAIN, "The peer's rank in the communicator") \
    C(count, INT, PLAIN, "How many")
/* clang-format on */

/* Values of remoteRank and tag. */
enum {
    REMOTE_ANY = -1,
    REMOTE_NONE = -2,
};

typedef enum {
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_COLLECTIVE,
} OperationKind;
