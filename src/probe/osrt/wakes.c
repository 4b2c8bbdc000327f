#include "probe/osrt/wakes.h"

void waiter_arrives(uintptr_t object, uint64_t now)
{
    WaiterSlot *slot = waiters_for(object);
    uint64_t key = waiter_key(object);
    bool is_other = atomic_load_explicit(&slot->object, memory_order_relaxed) != key;
    atomic_store_explicit(&slot->object, key, memory_order_relaxed);
    if (slot->unwoken++ == 0 || slot->count == 0)
        atomic_store_explicit(&slot->since, now, memory_order_relaxed);
    bool is_first = slot->count++ == 0;
    if (is_first || is_other)
        atomic_store_explicit(&slot->is_mixed, !is_first, memory_order_relaxed);
}

void waiter_leaves(uintptr_t object)
{
    WaiterSlot *slot = waiters_for(object);
    uint32_t left = --slot->count;
    for (uint32_t unwoken = slot->unwoken; unwoken > left;) {
        if (atomic_compare_exchange_weak(&slot->unwoken, &unwoken, left))
            break;
    }
}

/* A waiter that has been signalled may be slow to leave, and later signals are not for it. */
static bool take_waiters(WaiterSlot *slot, bool all)
{
    uint32_t unwoken = slot->unwoken;
    while (unwoken &&
           !atomic_compare_exchange_weak(&slot->unwoken, &unwoken, all ? 0 : unwoken - 1))
        ;
    return unwoken;
}

/* A signal to another object must not count for a waiter, whose own would then go unrecorded. */
static bool signal_has_waiter(WaiterSlot *slot, uintptr_t object, bool wakes_all)
{
    return slot->is_mixed || (slot->object == waiter_key(object) && take_waiters(slot, wakes_all));
}

Wake wake_begin(SyncKind kind, uintptr_t object, bool wakes_all)
{
    if (!probe_is_on())
        return (Wake){0};
    WaiterSlot *slot = waiters_for(object);
    bool is_signal = kind == SYNC_CONDITION || kind == SYNC_SEMAPHORE;
    if (is_signal ? !signal_has_waiter(slot, object, wakes_all)
                  : kind == SYNC_RWLOCK && slot->object != waiter_key(object))
        return (Wake){0};
    uint64_t now = probe_ticks();
    uint64_t since = atomic_load_explicit(&slot->since, memory_order_relaxed);
    bool with_stack = now > since && now - since >= weft_config->backtrace_threshold_ticks;
    if (with_stack && kind != SYNC_BARRIER)
        atomic_store_explicit(&slot->since, now, memory_order_relaxed);
    return (Wake){now, with_stack};
}

static SyncRecord *announced_wake(void)
{
    const Writer *writer = &weft_thread.writers[0];
    return writer->gate == probe_epoch() ? (SyncRecord *)&writer->ring->wake : NULL;
}

void wake_announce(Wake wake, SyncKind kind, uintptr_t object, uintptr_t return_address)
{
    SyncRecord *record = wake.time && source_begin() ? announced_wake() : NULL;
    if (record)
        *record = (SyncRecord){record_header(RECORD_API + API_WAKES, SYNC_RECORD_WAKE,
                                             sizeof *record, kind, wake.time),
                               object, return_address};
}

void wake_write(Wake wake, SyncKind kind, uintptr_t object, CallSite site)
{
    SyncRecord *announced = announced_wake();
    if (announced)
        announced->header = (RecordHeader){0};
    if (!wake.with_stack) {
        if (wake.time)
            SOURCE_WRITE(SyncRecord, API_WAKES, SYNC_RECORD_WAKE, kind, wake.time, object, site.ip);
        return;
    }
    Writer *writer = writer_enter();
    if (!writer)
        return;
    SyncRecord record = {
        record_header(RECORD_API + API_WAKES, SYNC_RECORD_WAKE, sizeof record, kind, wake.time),
        object};
    source_write_with_stack(writer, &record.header, sizeof record, site);
    writer_leave(writer);
}

void wait_write(SyncKind kind, WaitOutcome outcome, uintptr_t object, Span span,
                uintptr_t return_address)
{
    SOURCE_WRITE(SyncRecord, API_WAKES, SYNC_RECORD_WAIT, kind | outcome << 8, span.start, object,
                 return_address, span.end);
}

/*
 * Another thread may take a post before its waiter runs, as one that releases a Python lock and
 * takes it again does. Then the value, which glibc keeps first, is 0 and the waiter needs the next.
 */
static void renew_overtaken_waiter(uintptr_t object, uintptr_t semaphore)
{
    WaiterSlot *slot = waiters_for(object);
    if (slot->object == waiter_key(object) && *(const volatile uint32_t *)semaphore == 0)
        atomic_compare_exchange_strong(&slot->unwoken, &(uint32_t){0}, 1);
}

#define DEFINE_WAKING(name, kind, wakes_all) \
    static __attribute__((noinline)) int wake_by_##name(uintptr_t address, const Caller *frame) \
    { \
        int (*callee)(uintptr_t) = NEXT_ADDRESS(name); \
        uint64_t object = object_identity(SYNC_##kind, address); \
        if (SYNC_##kind == SYNC_SEMAPHORE) \
            renew_overtaken_waiter(object, address); \
        Wake wake = wake_begin(SYNC_##kind, object, wakes_all); \
        wake_announce(wake, SYNC_##kind, object, frame->return_address); \
        int result = callee(address); \
        wake_write(wake, SYNC_##kind, object, call_site(callee, frame)); \
        return result; \
    } \
    INTERPOSE(int, name, (uintptr_t object)) \
    { \
        if (likely(!may_have_waiter(SYNC_##kind, object))) \
            return ((int (*)(uintptr_t))NEXT_ADDRESS(name))(object); \
        int result = wake_by_##name(object, ARCH_CALLER); \
        KEEP_FRAME(); \
        return result; \
    }
/* Forbids a tail call, which would give up the frame that was passed on. */
#define KEEP_FRAME() __asm__ volatile("")
WAKING_CALLS(DEFINE_WAKING)
