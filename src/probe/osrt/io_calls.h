/* What is done around each call of wire/io_calls.h. */
#pragma once

#include "probe/osrt/peer_waits.h"
#include "probe/osrt/streams.h"

typedef struct {
    /* The caller sets these. */
    OsCall function;
    long arguments[6];
    uintptr_t return_address;
    Span span;

    IoShape shape;
    int fd;
    Descriptor *descriptor; /* NULL if it has none, or that is not open */
    uint64_t name;
    const FILE *stream; /* or NULL */
    const char *read_from;
    long buffered; /* what the stream held at the start, to be read or to be written */
    Channel in;
    Destination out;
    StampSlot *receiving, *sending, *sending_to_any;
    KeptStamp kept;
    bool takes_lock, may_wait;
    bool is_plain; /* if it is quick, it is only counted */
} IoCall;

/* The thread's last close failed, as in a loop over all descriptors. */
extern _Thread_local bool io_closed_nothing;

/* Finds its file. Returns whether the kernel had to be asked, which is no part of the call's time.
 */
bool io_prepare(IoCall *call);
void io_begin(IoCall *call);
/* `wait` is left alone unless there is one to record. */
void io_end(IoCall *call, long result, PeerWait *wait);
/* For a printf that was begun without io_prepare and io_begin, and then left its buffer. */
void io_end_printing(IoCall *call, long result, PeerWait *wait);

/* For CallInProgress.object: see wire/io_records.h. */
PROBE_INLINE uint64_t io_subject(const IoCall *call)
{
    if (!call->may_wait)
        return call->name;
    return call->name |
           (call->takes_lock ? SYNC_FILE_LOCK
                             : sync_kind_of_descriptor(call->descriptor, call->sending != NULL));
}

/* For any slow call: a signal may have ended it, and a sleep may be a parent's pause between polls.
 */
PeerWait wait_in_any_call(OsCall function, long result, Span span);

void peer_wait_write(const PeerWait *wait, Span span, uintptr_t return_address);
