/*
 * The memory through which the probes of all processes tell each other who last used a pipe, a
 * socket, a file lock or a signal. It ends the session's file. Only probes use it.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    STAMP_SLOT_BITS = 12,
    SOCKET_LINKS = 4096,
    PENDING_CONNECTIONS = 256,
};

/* A thread: its pid as the recorder knows it in the high half, and its tid in the low one. */
typedef uint64_t PeerId;
/* The tid is that of a pid namespace. */
#define PEER_TID_IS_INNER (1U << 31)

typedef struct {
    _Atomic PeerId thread;
    _Atomic uint64_t time; /* ticks at the start of the call */
    _Atomic uint64_t return_address;
} Stamp;

/* The calls that did one thing, such as sending, to one object. Another key may take it over. */
typedef struct {
    _Alignas(64) _Atomic uint64_t key;
    _Atomic uint64_t end; /* of the last call to return; before `last.time` while that goes on */
    Stamp last;
    Stamp first; /* the first send since the other end last received */
} StampSlot;

/* What only the process that set a socket up can know of it, for those that inherit it. */
typedef struct {
    _Atomic uint64_t inode;
    uint64_t in, out; /* 0 where the socket itself tells */
    uint64_t flags;
} SocketLink;

/* A Unix socket that has connected and has not been accepted. */
typedef struct {
    _Atomic uint64_t inode; /* 0 if the entry is free */
    uint64_t listener;
    uint32_t pid;
} PendingConnection;

typedef struct {
    StampSlot stamps[1 << STAMP_SLOT_BITS];
    SocketLink links[SOCKET_LINKS];
    _Atomic uint32_t connection_count;
    PendingConnection connections[PENDING_CONNECTIONS];
} PeerTables;
