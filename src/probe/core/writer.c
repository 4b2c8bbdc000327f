/* The slow paths of writing: a thread's first event, a signal handler, a full ring. */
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
    uint32_t index = 0;
    RingHeader *ring = writer->attach_backoff ? NULL : ring_claim(&index);
    if (!ring) {
        writer->attach_backoff = (writer->attach_backoff + 1) % EVENTS_BETWEEN_ATTACH_TRIES;
        arena->dropped_events++;
        return false;
    }
    *writer = (Writer){
        .gate = GATE_BUSY,
        .epoch = probe_epoch(),
        .name_generation = ++last_name_generation,
        .capacity = ring_bytes(index) - RING_DATA_OFFSET,
        .ring = ring,
    };
    return true;
}

/* Whether the caller is a vfork or clone child, whose events are not the parent's. */
static bool is_sharing_child(ProbeThread *thread)
{
    if (!thread->sharing_tid)
        return false;
    bool forked = process_is_fresh();
    if (!forked && thread->sharing_tid != (uint32_t)system_call(SYS_gettid))
        return true;
    if (forked || !thread->sharing_lasts)
        thread->sharing_tid = 0;
    return false;
}

Writer *weft_writer_enter_slowly(void)
{
    ProbeThread *thread = &weft_thread;
    if (is_sharing_child(thread) || !process_join())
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
        writer->open_gate = thread->sharing_tid || !writer->epoch ? GATE_SHUT : writer->epoch;
        return writer;
    }
    writer->gate = GATE_SHUT;
    return NULL;
}

/* Makes the next event check whose it is. A vfork's child is gone once the parent runs again. */
static void begin_sharing(bool lasts)
{
    ProbeThread *thread = &weft_thread;
    if (is_sharing_child(thread) || !process_join())
        return;
    thread->sharing_lasts |= lasts;
    thread->sharing_tid = (uint32_t)system_call(SYS_gettid);
    thread->writers[0].open_gate = GATE_SHUT;
    if (thread->writers[0].gate != GATE_BUSY)
        thread->writers[0].gate = GATE_SHUT;
}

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
        if (!process_is_sandboxed)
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
        system_call(SYS_futex, &ring->tail, FUTEX_WAIT, tail, &timeout);
        /* Signals cut a wait short, and a job that was suspended must not count that time. */
        uint64_t length = weft_ticks_from_clock() - start;
        length = length < WAIT_NS ? length : WAIT_NS;
        waited += length;
        silence = session->heartbeat == heartbeat ? silence + length : 0;
        heartbeat = session->heartbeat;
    }
    gave_up_at_heartbeat = heartbeat;
    return false;
}

void write_overhead(Writer *writer, OverheadReason reason, uint64_t start)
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
