#include "record/sources/kernel/perf_rings.h"

#include <unistd.h>

#include "base/containers/arrays.h"
#include "record/core/source.h"

#define NO_RECORD G_MAXUINT64

enum {
    /* A sample's registers, and as much of its stack as most programs use. */
    PREFETCHED_BYTES = 2560,
    CACHE_LINE_BYTES = 64,
};

static const guint8 *byte_at(const PerfRing *ring, guint64 position)
{
    return ring->data + (position & (ring->size - 1));
}

/* Records are aligned, so a word never straddles the ring's end. */
static guint64 word_at(const PerfRing *ring, guint64 position)
{
    guint64 word;
    memcpy(&word, byte_at(ring, position), sizeof word);
    return word;
}

static struct perf_event_header header_at(const PerfRing *ring, guint64 position)
{
    struct perf_event_header header;
    memcpy(&header, byte_at(ring, position), sizeof header);
    return header;
}

/*
 * Another CPU wrote it, and the place of each frame depends on the one before, so the unwinder
 * would wait for one line after another. A sample ends with the size of its stack.
 */
static inline __attribute__((always_inline)) void prefetch_record(const PerfRing *ring,
                                                                  guint64 position)
{
    if (position >= ring->head)
        return;
    size_t size = header_at(ring, position).size;
    __builtin_prefetch(byte_at(ring, position + size - sizeof(guint64)));
    __builtin_prefetch(byte_at(ring, position + size));
    for (size_t at = CACHE_LINE_BYTES; at < MIN(size, PREFETCHED_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(byte_at(ring, position + at));
}

/* A sample has its thread, time and id after its address; any other record has them last. */
static guint64 position_of_time(const PerfRing *ring, guint64 position)
{
    struct perf_event_header header = header_at(ring, position);
    return position + (header.type == PERF_RECORD_SAMPLE
                           ? 3 * sizeof(guint64)
                           : header.size - (1 + ring->has_ids) * sizeof(guint64));
}

static void find_next_time(PerfRing *ring)
{
    ring->next_time =
        ring->tail < ring->head ? word_at(ring, position_of_time(ring, ring->tail)) : NO_RECORD;
}

/* A record of a start or an end has two pids, and then the ids of its thread and of the creator. */
static ThreadBirth threads_at(const PerfRing *ring, guint64 position)
{
    guint64 tids = word_at(ring, position + 2 * sizeof(guint64));
    return (ThreadBirth){(gint64)word_at(ring, position_of_time(ring, position)), (guint32)tids,
                         tids >> 32};
}

/* Of a thread's events on a CPU, the first to be heard from counts. */
static gboolean is_repeat(const PerfEvents *events, PerfRing *ring)
{
    guint32 type = header_at(ring, ring->tail).type;
    if (type == PERF_RECORD_LOST)
        return FALSE;
    guint64 time_at = position_of_time(ring, ring->tail),
            id = word_at(ring, time_at + sizeof time_at);
    guint32 tid = word_at(ring, time_at - sizeof time_at) >> 32;
    guint64 *ids = g_hash_table_lookup(events->chosen_ids, GUINT_TO_POINTER(tid));
    if (!ids)
        g_hash_table_insert(events->chosen_ids, GUINT_TO_POINTER(tid),
                            ids = g_new0(guint64, events->rings->len));
    guint64 *chosen = &ids[ring - (const PerfRing *)events->rings->data];
    *chosen = *chosen ?: id;
    if (*chosen != id)
        return TRUE;
    /* The repeats of an end come straight after it, so a thread is forgotten at the next end. */
    if (type == PERF_RECORD_EXIT && tid != ring->last_ended) {
        g_hash_table_remove(events->chosen_ids, GUINT_TO_POINTER(ring->last_ended));
        ring->last_ended = tid;
    } else if (type == PERF_RECORD_FORK) {
        g_hash_table_remove(events->chosen_ids, GUINT_TO_POINTER(threads_at(ring, ring->tail).tid));
    }
    return FALSE;
}

static void take_record(const PerfEvents *events, PerfRing *ring,
                        void (*take)(PerfRecord *, void *), void *data)
{
    static guint64 joined[(G_MAXUINT16 + 1) / sizeof(guint64)];
    struct perf_event_header header = header_at(ring, ring->tail);
    prefetch_record(ring, ring->tail + header.size);
    const guint8 *bytes = byte_at(ring, ring->tail);
    size_t before_end = ring->data + ring->size - bytes;
    if (header.size > before_end) {
        memcpy(mempcpy(joined, bytes, before_end), ring->data, header.size - before_end);
        bytes = (const guint8 *)joined;
    }
    PerfRecord record = {header, cursor_over(bytes, header.size), ring->next_time, ring};
    cursor_take(&record.body, sizeof header);
    if (G_LIKELY(!events->chosen_ids) || !is_repeat(events, ring))
        take(&record, data);

    ring->tail += MAX(header.size, sizeof header);
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
    find_next_time(ring);
}

void perf_take_records(PerfEvents *events, guint64 until, void (*take)(PerfRecord *, void *),
                       void *data)
{
    PerfRing *rings = (PerfRing *)events->rings->data, *end = rings + events->rings->len;
    for (PerfRing *ring = rings; ring < end; ring++) {
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        find_next_time(ring);
    }
    for (;;) {
        guint64 second = until;
        PerfRing *first = rings;
        for (PerfRing *ring = rings + 1; ring < end; ring++) {
            second = MIN(second, MAX(ring->next_time, first->next_time));
            if (ring->next_time < first->next_time)
                first = ring;
        }
        if (first->next_time > until)
            return;
        while (first->next_time <= second)
            take_record(events, first, take, data);
    }
}

Array *perf_peek_at_births(const PerfEvents *events)
{
    Array *births = array_new(sizeof(ThreadBirth));
    foreach(const PerfRing, ring, events->rings)
    {
        guint64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        for (guint64 at = ring->tail; at < head; at += MAX(header_at(ring, at).size, sizeof at)) {
            if (header_at(ring, at).type != PERF_RECORD_FORK)
                continue;
            ThreadBirth birth = threads_at(ring, at);
            array_add(births, birth);
        }
    }
    sort_by_time(births);
    return births;
}

void perf_add_fds(const PerfEvents *events, Array *fds)
{
    for (guint i = 0; i < events->rings->len; i++)
        source_add_fd(fds, array_index(events->rings, PerfRing, i).fd);
}

int perf_busy_cpu(const PerfEvents *events)
{
    int cpu = -1;
    /* With attached threads the passes are many, so little ever waits, and each would preempt one.
     */
    guint64 most = events->followers->len ? 0 : events->ring_bytes / 16;
    for (guint i = 0; i < events->rings->len; i++) {
        const PerfRing *ring = &array_index(events->rings, PerfRing, i);
        guint64 waiting = __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - ring->tail;
        if (waiting > most) {
            most = waiting;
            cpu = (int)ring->cpu;
        }
    }
    return cpu;
}

guint64 perf_lost_records(int fd)
{
    struct {
        guint64 value, lost;
    } counts;
    return read(fd, &counts, sizeof counts) == sizeof counts ? counts.lost : 0;
}
