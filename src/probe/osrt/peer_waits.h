/* What a call waited for, and who ended the wait, where that is not a lock in memory. */
#pragma once

#include "probe/osrt/descriptors.h"

typedef struct {
    SyncKind kind; /* SYNC_NONE if there is nothing to record */
    Waker waker;
    uint64_t object;
    uint64_t name;
} PeerWait;

/* What the call got from its descriptor. */
typedef enum {
    GOT_SOME_INPUT,
    GOT_ALL_INPUT, /* it may have needed several sends */
    GOT_HANG_UP,
    GOT_ROOM,
} Readiness;

PeerWait wait_on_descriptor(int fd, Descriptor *descriptor, Readiness got, Span wait);

/* For a call that has returned with some descriptors ready. */
PeerWait wait_in_poll(const long *arguments, long result, Span wait);
PeerWait wait_in_select(const long *arguments, Span wait);
PeerWait wait_in_epoll(const long *arguments, Span wait);

PROBE_INLINE SyncKind sync_kind_of_descriptor(const Descriptor *descriptor, bool sends)
{
    switch (descriptor->kind) {
    case DESCRIPTOR_PIPE:
        return sends ? SYNC_PIPE_WRITE : SYNC_PIPE_READ;
    case DESCRIPTOR_SOCKET:
        return SYNC_SOCKET;
    case DESCRIPTOR_EVENTFD:
        return SYNC_EVENTFD;
    case DESCRIPTOR_SIGNALFD:
        return SYNC_SIGNAL;
    case DESCRIPTOR_PIDFD:
        return SYNC_CHILD;
    default:
        return SYNC_OTHER;
    }
}
