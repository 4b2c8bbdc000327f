/*
 * What the osrt probe writes of the files and sockets that calls were made on, and of who ended a
 * wait for one. A file goes by its name: a hash of the text, which the process sends separately.
 */
#pragma once

#include "wire/waits.h"

/* These bits of a name are 0. For a call in progress, its `object` has its SyncKind there. */
#define NAME_SPARE_BITS 0xffULL

enum {
    IO_RECORD_WAIT = API_RECORD_FIRST_OWN, /* PeerWaitRecord. value: as in a SyncRecord */
    IO_RECORD_CALLS,                       /* FileCallsRecord. value: the function */
    /* The rest are FileNameRecords. value: how many bytes follow */
    IO_RECORD_PATH,   /* if it is relative, then to the thread's last folder */
    IO_RECORD_FOLDER, /* it has no name */
    IO_RECORD_TEXT,   /* as in /proc/self/fd */
    IO_RECORD_SOCKET, /* a SocketName, and then a sockaddr */
};

/* At the start of a call that was recorded. */
typedef struct {
    RecordHeader header;
    uint64_t end;
    uint64_t return_address; /* 0 if the call has a stack */
    uint64_t object;
    uint64_t name;
    PeerId peer;       /* who ended it, if its outcome has a waker; else who was last seen, or 0 */
    uint64_t woken_at; /* 0 if it is not known */
    uint64_t peer_return_address;
} PeerWaitRecord;

/* Calls of one function on one file. The header has the start of the first. All times are ticks. */
typedef struct {
    RecordHeader header;
    uint64_t name;
    uint64_t end;
    uint64_t time_in_calls;
    uint64_t call_count;
    uint64_t bytes;
    uint64_t capture_edges; /* how many there had been */
} FileCallsRecord;

_Static_assert(sizeof(FileCallsRecord) == sizeof(Tally), "");

typedef struct {
    RecordHeader header;
    uint64_t name;
} FileNameRecord;

typedef struct {
    uint32_t type; /* as SO_TYPE has it */
    uint32_t is_accepted;
} SocketName;
