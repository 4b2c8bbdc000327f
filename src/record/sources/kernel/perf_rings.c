#include "record/sources/kernel/perf_rings.h"

#include <unistd.h>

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

/* A sample has its time after its address and thread; any other record has it last. */
static void find_next_time(PerfRing *ring)
{
    ring->next_time = NO_RECORD;
    if (ring->tail >= ring->head)
        return;
    struct perf_event_header header = header_at(ring, ring->tail);
    size_t offset =
        header.type == PERF_RECORD_SAMPLE ? 3 * sizeof(guint64) : header.size - sizeof(guint64);
    ring->next_time = word_at(ring, ring->tail + offset);
}

static void take_record(PerfRing *ring, void (*take)(PerfRecord *, void *), void *data)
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
            take_record(first, take, data);
    }
}

void perf_peek_at_new_threads(const PerfEvents *events, GHashTable *tids)
{
    for (guint i = 0; i < events->rings->len; i++) {
        const PerfRing *ring = &g_array_index(events->rings, PerfRing, i);
        guint64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        for (guint64 at = ring->tail; at < head; at += MAX(header_at(ring, at).size, sizeof at)) {
            /* The header is followed by two pids, and then by the new thread's id. */
            if (header_at(ring, at).type == PERF_RECORD_FORK)
                g_hash_table_add(tids,
                                 GUINT_TO_POINTER((guint32)word_at(ring, at + 2 * sizeof at)));
        }
    }
}

void perf_add_fds(const PerfEvents *events, GArray *fds)
{
    for (guint i = 0; i < events->rings->len; i++)
        source_add_fd(fds, g_array_index(events->rings, PerfRing, i).fd);
}

int perf_busy_cpu(const PerfEvents *events)
{
    int cpu = -1;
    guint64 most = events->ring_bytes / 16;
    for (guint i = 0; i < events->rings->len; i++) {
        const PerfRing *ring = &g_array_index(events->rings, PerfRing, i);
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
