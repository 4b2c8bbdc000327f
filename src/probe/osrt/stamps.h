/*
 * Who last sent to, received from or closed a channel: one direction of a pipe, a socket or
 * anything else that a thread can wait on. Such a call leaves a stamp in memory that all processes
 * share, before it enters the kernel. The thread that was waiting reads it, and records who woke
 * it. So a call that ends no wait records nothing.
 */
#pragma once

#include "probe/source.h"
#include "wire/waits.h"

/* Made from the identity of the object, so it is the same in every process. 0 is none. */
typedef uint64_t Channel;

typedef enum {
    STAMP_SENT,
    STAMP_RECEIVED,
    STAMP_CLOSED, /* or unlocked */
} StampKind;

/* What sets the channels of different kinds of object apart. */
typedef enum {
    SPACE_INODE = 1,
    SPACE_CONNECTION,
    SPACE_ADDRESS,
    SPACE_EVENTFD,
    SPACE_TERMINAL,
    SPACE_SIGNAL,
    SPACE_SEMAPHORE,
    SPACE_MESSAGES,
    SPACE_MEMORY,
    SPACE_NAME,
} KeySpace;

PROBE_INLINE uint64_t key_mix(uint64_t key, uint64_t word)
{
    key = (key + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    key = ((key ^ key >> 31) + word) * 0x94d049bb133111eb;
    return key ^ key >> 29;
}

PROBE_INLINE uint64_t key_of(KeySpace space, uint64_t a, uint64_t b)
{
    return key_mix(key_mix(space, a), b);
}

uint64_t key_mix_bytes(uint64_t key, const void *bytes, size_t size);

/* From the call's start to its end, in ticks. */
typedef struct {
    uint64_t start, end;
} Span;

/* What a wait's record says of its other end. */
typedef struct {
    WaitOutcome outcome;
    PeerId thread; /* who ended it; failing that, who was last seen at the other end, or 0 */
    uint64_t time; /* 0 if it was at some point in a call that began earlier */
    uint64_t return_address;
} Waker;

PeerId own_peer_id(void);

/* NULL if there is no channel. */
StampSlot *stamp_begin(Channel channel, StampKind kind, uint64_t now, uintptr_t return_address);

PROBE_INLINE void stamp_end(StampSlot *slot, uint64_t now)
{
    if (slot)
        atomic_store_explicit(&slot->end, now, memory_order_relaxed);
}

/* The same for a call that did send something, with the Span that it took. */
void stamp_end_sending(StampSlot *slot, Channel channel, Span call, uintptr_t return_address);

/* For a call that may turn out to have done nothing: keep the slot's stamp, then put it back. */
typedef struct {
    PeerId thread;
    uint64_t time, return_address;
} KeptStamp;
KeptStamp stamp_keep(Channel channel, StampKind kind);
/* Keeps the stamp of the last send, and begins another. */
StampSlot *stamp_begin_tentatively(Channel channel, uint64_t now, uintptr_t return_address,
                                   KeptStamp *kept);
void stamp_withdraw(StampSlot *slot, const KeptStamp *kept, uint64_t start);

/* Says that this thread holds an end of the channel, and wakes nobody. */
void stamp_presence(Channel channel);

/* The last call of that kind, with OUTCOME_WOKEN if it ran during the wait. */
Waker last_to_stamp(Channel channel, StampKind kind, Span wait);
/* Who sent what a wait for input got: the first to send in it, unless it needs all that came. */
Waker who_sent(Channel channel, Span wait, bool needs_all);
/* Who closed or unlocked the other end. An exit does that too, and leaves no stamp. */
Waker who_closed(Channel channel, Span wait);
