#include "record/sources/probes/blocked_call.h"

#include <sys/uio.h>

#include "record/outside/python_locks.h"
#include "wire/io_calls.h"
#include "wire/io_records.h"

enum {
    /* A call is looked at again each time that it has grown by one such part. */
    PARTS_BETWEEN_LOOKS = 8,
    /* Reading a Python thread's locks takes hundreds of system calls. */
    PYTHON_LOCKS_AFTER_NS = 150000000,
};

/*
 * Reads up to `wanted` bytes of the stack from outside, since its thread cannot. Without them, the
 * slot still gives the caller. FALSE if the return address has gone: the call was left by a jump
 * that the probe cannot see, such as __builtin_longjmp.
 */
static gboolean read_stack(guint32 tid, const CallSite *site, size_t wanted, Cursor *stack)
{
    static guint64 words[RETURN_ADDRESS_REACH + MAX_STACK_BYTES / sizeof(guint64)];
    size_t below = RETURN_ADDRESS_REACH * sizeof *words;
    struct iovec local = {words, below + wanted},
                 remote = {(void *)(site->sp - below), below + wanted};
    ssize_t size = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    *stack = cursor_over(words, MAX(size, 0));
    gboolean is_there = FALSE;
    for (int i = 0; i < RETURN_ADDRESS_REACH; i++)
        is_there |= arch_strip_signature(cursor_u64(stack)) == site->ip;
    return stack->failed || is_there;
}

static void end_if_left(BlockedCall *watch, const Decoder *thread, const CallInProgress *slot,
                        gint64 now)
{
    if (now - watch->last_seen < (now - watch->start) / PARTS_BETWEEN_LOOKS)
        return;
    CallSite site = slot->site;
    gboolean is_live = read_stack(thread->system_id.tid, &site, 0, &(Cursor){0});
    atomic_thread_fence(memory_order_acquire);
    if (is_live) {
        watch->last_seen = now;
    } else if (slot->start == watch->start_ticks) {
        JOURNAL_ADD(thread->recording->journal, CallAbandoned, watch->id, watch->last_seen,
                    .was_left = TRUE);
        *watch = (BlockedCall){watch->start_ticks, .knows_locks = watch->knows_locks};
    }
}

/* glibc keeps the id of a mutex's owner, and of an rwlock's writer. 0 if there is none. */
static gint32 read_holder(const BlockedCall *watch, SystemId id)
{
    if (watch->kind == SYNC_SEMAPHORE)
        return watch->knows_locks ? (gint32)python_locks_holder(id, watch->object) : 0;
    gint32 holder = 0;
    size_t offset = watch->kind == SYNC_MUTEX ? offsetof(pthread_mutex_t, __data.__owner)
                                              : offsetof(pthread_rwlock_t, __data.__cur_writer);
    struct iovec local = {&holder, sizeof holder};
    struct iovec remote = {(void *)(watch->object + offset), sizeof holder};
    if (watch->kind == SYNC_MUTEX || watch->kind == SYNC_RWLOCK)
        process_vm_readv((pid_t)id.tid, &local, 1, &remote, 1, 0);
    return MAX(holder, 0);
}

/* A wait that never ends has no wake, so a deadlock can be told only by who holds what. */
static void follow_holder(BlockedCall *watch, const Decoder *thread)
{
    gint32 holder = watch->kind ? read_holder(watch, thread->system_id) : watch->holder;
    if (holder == watch->holder || (!holder && watch->holder > 0))
        return;
    watch->holder = holder;
    if (holder && watch->kind != SYNC_SEMAPHORE)
        holder = (gint32)apis_outer_tid(thread->process, holder, FALSE) ?: holder;
    /* The holder of a shared lock may be in another process. */
    TaskId id = tasks_find_thread(thread->recording->tasks, holder, G_MAXINT64);
    if (!id.pid)
        id = tasks_thread_id(thread->recording->tasks, thread->id.pid, holder, G_MAXINT64);
    ROWS_ADD(thread->recording->rows, WEFT_WAITS, .start = row_time(watch->start),
             .globalTid = row_int(global_tid(thread->id.pid, thread->id.tid)),
             .kind = row_int(watch->kind), .object = row_int((gint64)watch->object),
             .holderTid = row_int_if(holder != 0, global_tid(id.pid, id.tid)));
}

/* The probe says what a call was for only as it returns, and this one may never do that. */
static void note_file(Decoder *thread, guint64 ticks, guint64 object)
{
    guint32 kind = object & NAME_SPARE_BITS;
    PeerWaitRecord record = {{RECORD_API + API_IO, IO_RECORD_WAIT, sizeof record / 8, kind, ticks},
                             .end = ticks,
                             .name = object - kind};
    decoder_run(thread, cursor_over(&record, sizeof record));
}

static void note_python_locks(BlockedCall *watch, const Decoder *thread, const CallInProgress *slot,
                              gint64 now)
{
    if (watch->knows_locks || !thread->python_thread.state ||
        now - watch->start < PYTHON_LOCKS_AFTER_NS)
        return;
    watch->knows_locks = TRUE;
    python_locks_note(thread->system_id, thread->python_runtime, thread->python_thread);
    atomic_thread_fence(memory_order_acquire);
    if (slot->start != watch->start_ticks)
        python_locks_forget(thread->system_id);
}

static void forget_call(BlockedCall *watch, const Decoder *thread)
{
    if (watch->knows_locks)
        python_locks_forget(thread->system_id);
    *watch = (BlockedCall){0};
}

void blocked_call_watch(BlockedCall *watch, Decoder *thread, const CallInProgress *slot,
                        gint64 started_by, gint64 now)
{
    static gint64 last_id;
    Recording *recording = thread->recording;
    guint64 ticks = slot->start;
    if (ticks == watch->start_ticks) {
        if (watch->id)
            end_if_left(watch, thread, slot, now);
        if (watch->id)
            note_python_locks(watch, thread, slot, now);
        follow_holder(watch, thread);
        return;
    }
    if (watch->id)
        JOURNAL_ADD(recording->journal, CallReturned, watch->id);
    forget_call(watch, thread);

    gint64 start = 0;
    if (!ticks || !clock_convert(&recording->clock, ticks, &start) || start > started_by)
        return;
    const Stretch *stretch = window_stretch_during(&recording->window, start, now);
    if (!stretch)
        return;
    guint32 function = slot->function, nesting = slot->nesting;
    CallSite site = slot->site;
    guint64 object = slot->object;
    if (sync_kind_of(function) == SYNC_JOIN) {
        guint32 tid = apis_outer_tid(thread->process, object, FALSE) ?: (guint32)object;
        object = tasks_thread_id(recording->tasks, thread->id.pid, tid, now).tid;
    }
    Cursor stack;
    gboolean is_live = read_stack(thread->system_id.tid, &site, MAX_WHOLE_STACK_BYTES, &stack);
    if (is_live && thread->python_thread.state) {
        python_decoder_read(decoder_python(thread), thread->system_id.tid, thread->python_runtime,
                            thread->python_thread, site.sp, TRUE);
        decoder_take_python_name(thread);
    }
    atomic_thread_fence(memory_order_acquire);
    if (slot->start != ticks)
        return;
    watch->start_ticks = ticks;
    if (!is_live || function >= OS_CALL_COUNT)
        return;

    *watch = (BlockedCall){
        ticks, ++last_id, MAX(start, stretch->open), now, sync_kind_of(function), object, -1};
    follow_holder(watch, thread);
    if (object && io_has_file(io_shapes[function]))
        note_file(thread, ticks, object);
    JOURNAL_ADD(recording->journal, CallOpen, watch->id,
                journal_thread(thread->id.pid, thread->id.tid), watch->start, function, nesting);
    StackJob job = decoder_call_job(thread, &site, stack, start);
    job.kind = JOURNAL_CallStack;
    job.open_call.id = watch->id;
    unwinding_add(recording->unwinding, &job);
}

void blocked_call_abandon(BlockedCall *watch, const Decoder *thread, gint64 time)
{
    if (watch->id)
        JOURNAL_ADD(thread->recording->journal, CallAbandoned, watch->id, time);
    forget_call(watch, thread);
}
