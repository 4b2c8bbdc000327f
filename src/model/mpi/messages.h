/*
 * Who communicated with whom through MPI. Messages between two ranks with one communicator and tag
 * never overtake each other, and all members call a communicator's collectives in one order. So the
 * nth operation of a channel in one rank belongs with the nth in another, whatever the clocks say.
 */
#pragma once

#include "report/read/reader.h"

/* The end of a call that never returned. */
#define NEVER_ENDED G_MAXINT64

typedef struct {
    gint64 global_tid;
    gint64 start;
    gint64 end;
} RankCall;

/* Equal in the ranks that take part, also when each has a file of its own. */
typedef struct {
    gint64 communicator;
    gint32 job;  /* tells apart runs in one file whose communicators have the same id */
    gint32 from; /* -1 for collectives, as are the next two */
    gint32 to;
    gint32 tag;
} Channel;

/* What a rank's leaving a collective proves. */
typedef enum {
    FLOW_UNKNOWN,   /* nothing */
    FLOW_FROM_ALL,  /* every member has entered */
    FLOW_FROM_ROOT, /* the root has entered */
    FLOW_TO_ROOT,   /* if it is the root, every member has entered */
} CollectiveFlow;

/* One rank's part in a message or a collective. */
typedef struct {
    RankCall posted;
    /* The same call if it blocks, else the wait or test. If there was none, it is NEVER_ENDED. */
    RankCall completed;
    gint64 sequence; /* how many of this kind the rank posted on the channel before */
    gint64 bytes;
    const char *name; /* of the posting function */
    guint32 channel;  /* index in Operations.channels */
    guint8 kind;      /* OperationKind */
    guint8 flow;      /* CollectiveFlow */
    guint8 is_root;
} Operation;

typedef struct {
    Array *channels;   /* Channel */
    Array *operations; /* Operation, in order of channel, sequence and kind */
} Operations;

/* Those with a peer and a known communicator. For pairing across files, one file at a time. */
Operations *operations_read(Report *report);
void operations_free(Operations *operations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Operations, operations_free)

/* It left no sooner than send->posted.start, and had arrived by receive->completed.end. */
typedef struct {
    const Operation *send;
    const Operation *receive;
} Message;

/* The members that are in the report, which may not be all. */
typedef struct {
    const Operation *members;
    guint member_count;
} Collective;

typedef struct {
    Operations *operations;
    Array *messages;    /* Message, in order of sending */
    Array *collectives; /* Collective */
    guint64 unpaired;   /* sends and receives whose other end is not in the report */
} Communication;

Communication *communication_read(Report *report);
void communication_free(Communication *communication);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Communication, communication_free)

/* The world rank of the process of a globalTid or globalPid, or -1. */
gint64 report_rank(Report *report, gint64 global_id);

/* What a row of MPI_P2P_EVENTS is, by the name of its function. */
typedef enum {
    P2P_NO_MESSAGE,
    P2P_SEND,
    P2P_RECEIVE,
    P2P_EXCHANGE,     /* a row for the send and one for the receive, or one if they are alike */
    P2P_SEND_INIT,    /* in WEFT_MPI_STARTS, a send */
    P2P_RECEIVE_INIT, /* there, a receive */
} P2pRole;

P2pRole p2p_role(const char *function);
