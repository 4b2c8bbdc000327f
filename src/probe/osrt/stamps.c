#include "probe/osrt/stamps.h"

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

uint64_t key_mix_bytes(uint64_t key, const void *bytes, size_t size)
{
    typedef uint64_t __attribute__((aligned(1))) UnalignedWord;
    const uint8_t *at = bytes;
    for (; size >= 8; at += 8, size -= 8)
        key = key_mix(key, *(const UnalignedWord *)at);
    uint64_t rest = size;
    while (size--)
        rest = rest << 8 | *at++;
    return key_mix(key, rest);
}

PeerId own_peer_id(void)
{
    uint32_t tid = weft_thread.writers[0].tid, pid = weft_process.outer_pid;
    if (unlikely(pid != weft_process.pid))
        tid = tid == weft_process.pid ? pid : tid | PEER_TID_IS_INNER;
    return (PeerId)pid << 32 | tid;
}

/* The kinds are far apart, so that a sender and a receiver never write to the same cache line. */
static uint64_t slot_key(Channel channel, StampKind kind)
{
    return channel + kind * 0x5555555555555555;
}

static StampSlot *slot_for(uint64_t key)
{
    return &weft_peers->stamps[key >> (64 - STAMP_SLOT_BITS)];
}

static StampSlot *find_slot(Channel channel, StampKind kind)
{
    uint64_t key = slot_key(channel, kind);
    StampSlot *slot = channel && weft_peers ? slot_for(key) : NULL;
    return slot && LOAD(slot->key) == key ? slot : NULL;
}

static void set_stamp(Stamp *stamp, PeerId thread, uint64_t time, uintptr_t return_address)
{
    STORE(stamp->thread, thread);
    STORE(stamp->return_address, return_address);
    STORE(stamp->time, time);
}

StampSlot *stamp_begin(Channel channel, StampKind kind, uint64_t now, uintptr_t return_address)
{
    if (!channel || !weft_peers)
        return NULL;
    uint64_t key = slot_key(channel, kind);
    StampSlot *slot = slot_for(key);
    if (unlikely(LOAD(slot->key) != key)) {
        STORE(slot->key, key);
        STORE(slot->end, 0);
        STORE(slot->first.time, 0);
    }
    set_stamp(&slot->last, own_peer_id(), now, return_address);
    return slot;
}

static uint64_t last_received(Channel channel)
{
    const StampSlot *received = find_slot(channel, STAMP_RECEIVED);
    return received ? LOAD(received->end) : 0;
}

void stamp_end_sending(StampSlot *slot, Channel channel, Span call, uintptr_t return_address)
{
    if (!slot)
        return;
    STORE(slot->end, call.end);
    uint64_t received = last_received(channel);
    if (LOAD(slot->first.time) <= received && call.start > received)
        set_stamp(&slot->first, own_peer_id(), call.start, return_address);
}

static KeptStamp kept_from(const StampSlot *slot)
{
    return slot ? (KeptStamp){LOAD(slot->last.thread), LOAD(slot->last.time),
                              LOAD(slot->last.return_address)}
                : (KeptStamp){0};
}

KeptStamp stamp_keep(Channel channel, StampKind kind)
{
    return kept_from(find_slot(channel, kind));
}

StampSlot *stamp_begin_tentatively(Channel channel, uint64_t now, uintptr_t return_address,
                                   KeptStamp *kept)
{
    StampSlot *slot = find_slot(channel, STAMP_SENT);
    *kept = kept_from(slot);
    if (unlikely(!slot))
        return stamp_begin(channel, STAMP_SENT, now, return_address);
    set_stamp(&slot->last, own_peer_id(), now, return_address);
    return slot;
}

void stamp_withdraw(StampSlot *slot, const KeptStamp *kept, uint64_t start)
{
    if (slot && LOAD(slot->last.time) == start)
        set_stamp(&slot->last, kept->thread ?: own_peer_id(), kept->time, kept->return_address);
}

void stamp_presence(Channel channel)
{
    if (!find_slot(channel, STAMP_SENT))
        stamp_begin(channel, STAMP_SENT, 0, 0);
}

static Waker woken_by(const Stamp *stamp, uint64_t time)
{
    return (Waker){OUTCOME_WOKEN, LOAD(stamp->thread), time, LOAD(stamp->return_address)};
}

Waker last_to_stamp(Channel channel, StampKind kind, Span wait)
{
    const StampSlot *slot = find_slot(channel, kind);
    if (!slot)
        return (Waker){0};
    uint64_t start = LOAD(slot->last.time), end = LOAD(slot->end);
    if (start > wait.start && start < wait.end)
        return woken_by(&slot->last, start);
    if (end > wait.start || end < start)
        return woken_by(&slot->last, end > wait.start && end < wait.end ? end : 0);
    return (Waker){OUTCOME_UNKNOWN, LOAD(slot->last.thread)};
}

Waker who_sent(Channel channel, Span wait, bool needs_all)
{
    const StampSlot *slot = needs_all ? NULL : find_slot(channel, STAMP_SENT);
    uint64_t first = slot ? LOAD(slot->first.time) : 0;
    /* Another thread that waited too may have taken that. */
    if (first > wait.start && first < wait.end && first > last_received(channel))
        return woken_by(&slot->first, first);
    Waker sender = last_to_stamp(channel, STAMP_SENT, wait);
    if (sender.outcome == OUTCOME_WOKEN)
        return sender;
    Waker closer = who_closed(channel, wait);
    return closer.outcome == OUTCOME_RELEASED ? closer : sender;
}

Waker who_closed(Channel channel, Span wait)
{
    Waker closer = last_to_stamp(channel, STAMP_CLOSED, wait);
    if (closer.outcome != OUTCOME_WOKEN)
        return (Waker){OUTCOME_UNKNOWN, stamp_keep(channel, STAMP_SENT).thread};
    closer.outcome = OUTCOME_RELEASED;
    return closer;
}
