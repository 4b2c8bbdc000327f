/* The slow paths of writing: a thread's first event, a signal handler, a full ring. */
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <time.h>

#include "probe/core/core.h"

#define WAIT_NS 10000000ULL
/* How long to wait for a recorder that shows no life, and for one that is busy elsewhere. */
#define SILENCE_NS (100 * WAIT_NS)
#define PATIENCE_NS (1000 * WAIT_NS)

enum {
    EVENTS_BETWEEN_ATTACH_TRIES = 256,
    /* The ring is looked at, and the recorder woken, after each such part of it. */
    RING_PARTS = 4,
};

_Thread_local ProbeThread weft_thread = {.writers[0].gate = GATE_SHUT};

/* Once a thread has given up, no other waits until the recorder shows life again. */
static _Atomic uint64_t gave_up_at_heartbeat = UINT64_MAX;

static bool attach(Writer *writer)
{
    static _Atomic uint32_t last_name_generation;
    uint32_t bytes = 0;
    long tid = writer->attach_backoff ? 0 : system_call(SYS_gettid);
    RingHeader *ring = tid > 0 ? ring_claim((uint32_t)tid, &bytes) : NULL;
    if (!ring) {
        writer->attach_backoff = (writer->attach_backoff + 1) % EVENTS_BETWEEN_ATTACH_TRIES;
        arena->dropped_events++;
        return false;
    }
    *writer = (Writer){
        .gate = GATE_BUSY,
        .epoch = probe_epoch(),
        .name_generation = ++last_name_generation,
        .capacity = bytes - RING_DATA_OFFSET,
        .tid = (uint32_t)tid,
        .ring = ring,
    };
    return true;
}

static void notice_fork(ProbeThread *thread)
{
    bool is_child = thread->forking_tid != (uint32_t)system_call(SYS_gettid);
    if (is_child)
        process_forget_parent();
    if (is_child || thread->forking == FORK_WITHOUT_HANDLERS)
        thread->forking = FORK_NONE;
}

bool writers_are_borrowed(void)
{
    ProbeThread *thread = &weft_thread;
    if (thread->forking && !thread->sharing_tid)
        notice_fork(thread);
    if (!thread->sharing_tid)
        return false;
    bool forked = process_is_fresh();
    long tid = system_call(SYS_gettid);
    if (!forked && (tid < 0 || thread->sharing_tid != (uint32_t)tid))
        return true;
    if (forked || !thread->sharing_lasts)
        thread->sharing_tid = 0;
    return false;
}

Writer *weft_writer_enter_slowly(void)
{
    ProbeThread *thread = &weft_thread;
    if (writers_are_borrowed() || !process_join())
        return NULL;
    Writer *writer = thread->writers;
    while (writer->gate == GATE_BUSY) {
        if (++writer == thread->writers + NESTED_WRITERS) {
            arena->dropped_events++;
            return NULL;
        }
    }
    writer->gate = GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    if ((writer->ring && writer->epoch == probe_epoch()) || attach(writer)) {
        bool is_in_doubt = thread->sharing_tid || thread->forking || !writer->epoch;
        writer->open_gate = is_in_doubt ? GATE_SHUT : writer->epoch;
        return writer;
    }
    writer->gate = GATE_SHUT;
    return NULL;
}

/* Makes the next event check whose it is. */
static void shut_gate(void)
{
    Writer *writer = weft_thread.writers;
    writer->open_gate = GATE_SHUT;
    if (writer->gate != GATE_BUSY)
        writer->gate = GATE_SHUT;
}

/* A vfork's child is gone once the parent runs again. */
static void begin_sharing(bool lasts)
{
    if (writers_are_borrowed() || !process_join())
        return;
    weft_thread.sharing_lasts |= lasts;
    weft_thread.sharing_tid = (uint32_t)system_call(SYS_gettid);
    shut_gate();
}

void writers_expect_fork(ForkKind kind)
{
    if (!forks_go_unnoticed || writers_are_borrowed())
        return;
    weft_thread.forking_tid = (uint32_t)system_call(SYS_gettid);
    weft_thread.forking = kind;
    shut_gate();
}

void *before_plain_fork(void)
{
    writers_expect_fork(FORK_WITHOUT_HANDLERS);
    return NEXT_ADDRESS(_Fork);
}
ARCH_DEFINE_FORWARDER(_Fork, before_plain_fork)

void *before_vfork(void)
{
    begin_sharing(false);
    return NEXT_ADDRESS(vfork);
}
ARCH_DEFINE_FORWARDER(vfork, before_vfork)

void *before_clone(void *function, void *stack, int flags)
{
    (void)function, (void)stack;
    if (flags & CLONE_VM && !(flags & CLONE_SETTLS))
        begin_sharing(!(flags & CLONE_VFORK));
    else if (!(flags & CLONE_VM))
        writers_expect_fork(FORK_WITHOUT_HANDLERS);
    return NEXT_ADDRESS(clone);
}
ARCH_DEFINE_FORWARDER(clone, before_clone)

/* Room for a wrap record is always kept, and the head never catches up with the tail. */
static bool find_room(Writer *writer, uint32_t size, uint32_t tail)
{
    uint32_t end = writer->capacity - sizeof(RecordHeader);
    if (tail > end)
        return false;
    if (writer->head >= tail && writer->head + size > end) {
        if (tail == 0)
            return false;
        RecordHeader *wrap = (void *)((char *)writer->ring + RING_DATA_OFFSET + writer->head);
        *wrap = record_header(RECORD_WRAP, 0, sizeof *wrap, 0, 0);
        writer->head = writer->limit = 0;
        writer_commit(writer, 0);
    }
    uint32_t free_end = writer->head >= tail ? end : tail - 1;
    if (writer->head + size > free_end)
        return false;

    uint32_t part = writer->capacity / RING_PARTS;
    uint32_t next_look = writer->head + (size > part ? size : part);
    writer->limit = next_look < free_end ? next_look : free_end;
    if ((writer->head + writer->capacity - tail) % writer->capacity >= part / 2) {
        int32_t cpu = -1;
        system_call(SYS_getcpu, &cpu);
        session->busy_cpu = cpu;
        ring_doorbell();
    }
    return true;
}

static bool wait_for_room(Writer *writer, uint32_t size)
{
    RingHeader *ring = writer->ring;
    uint32_t heartbeat = session->heartbeat;
    if (heartbeat == gave_up_at_heartbeat)
        return false;
    for (uint64_t waited = 0, silence = 0; waited < PATIENCE_NS && silence < SILENCE_NS;) {
        ring->writer_waiting = 1;
        uint32_t tail = ring->tail;
        if (find_room(writer, size, tail))
            return true;
        if (!recorder_is_there() || writer->epoch != probe_epoch())
            return false;
        ring_doorbell();
        struct timespec timeout = {.tv_nsec = WAIT_NS};
        uint64_t start = weft_ticks_from_clock();
        long result = system_call(SYS_futex, &ring->tail, FUTEX_WAIT, tail, &timeout);
        if (result == -EPERM)
            return false;
        /* Signals cut a wait short, and a job that was suspended must not count that time. */
        uint64_t length = weft_ticks_from_clock() - start;
        length = length < WAIT_NS && result != -ETIMEDOUT ? length : WAIT_NS;
        waited += length;
        silence = session->heartbeat == heartbeat ? silence + length : 0;
        heartbeat = session->heartbeat;
    }
    gave_up_at_heartbeat = heartbeat;
    return false;
}

static void write_overhead(Writer *writer, OverheadReason reason, uint64_t start)
{
    SpanRecord *record = writer_reserve(writer, sizeof *record);
    if (!record)
        return;
    record->header = record_header(RECORD_OVERHEAD, 0, sizeof *record, reason, start);
    record->end = probe_ticks();
    writer_commit(writer, sizeof *record);
}

bool weft_writer_make_room(Writer *writer, uint32_t size)
{
    if (!recorder_is_there())
        return false;
    if (find_room(writer, size, writer->ring->tail))
        return true;
    uint64_t start = probe_ticks();
    if (!wait_for_room(writer, size + sizeof(SpanRecord))) {
        arena->dropped_events++;
        return false;
    }
    write_overhead(writer, OVERHEAD_RING_FULL, start);
    return true;
}

bool weft_writer_send_name(Writer *writer, uint8_t slot, const char *text)
{
    uint32_t length = text_length(text, MAX_NAME_BYTES);
    uint32_t size = sizeof(RecordHeader) + ((length + 7) & ~7U);
    RecordHeader *record = writer_reserve(writer, size);
    if (!record)
        return false;
    *record = record_header(RECORD_NAME, slot, size, length, 0);
    arch_copy(record + 1, text, length);
    writer_commit(writer, size);
    return true;
}
