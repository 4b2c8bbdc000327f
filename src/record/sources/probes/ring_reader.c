#include "record/sources/probes/ring_reader.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Later rings give their pages back as they are read, so a crowd of threads costs little. */
    RESIDENT_RINGS = 64,
    /* Each giving back interrupts every CPU that runs the program, however little is given. */
    LEAST_GIVEN_BACK = 32 << 10,
    CACHE_LINE_BYTES = 64,
};

static guint32 capacity_of(const RingReader *reader)
{
    return ring_bytes(reader->index) - RING_DATA_OFFSET;
}

static guint8 *data_of(RingHeader *ring)
{
    return (guint8 *)ring + RING_DATA_OFFSET;
}

void ring_reader_mark(RingReader *reader, const RingHeader *ring)
{
    reader->head = atomic_load_explicit(&ring->head, memory_order_acquire);
}

static void give_pages_back(const RingReader *reader, RingHeader *ring, guint32 from, guint32 to)
{
    if (reader->index >= RESIDENT_RINGS && from < to)
        madvise(data_of(ring) + from, to - from, MADV_REMOVE);
}

/*
 * A line that we have only read stays in the writer's cache too, as shared. Across AMD's core
 * complexes its next store there then stalls, whatever it prefetches, and an event costs up to
 * three times as much. After a store of ours it finds the line gone, and its prefetch works.
 */
static void hand_back(const RingReader *reader, RingHeader *ring, guint32 from, guint32 to)
{
    for (guint32 at = from; reader->index < RESIDENT_RINGS && at < to; at += CACHE_LINE_BYTES)
        data_of(ring)[at] = 0;
    give_pages_back(reader, ring, from, to);
}

/* The tail moves by whole pages, so the writer is never on a page that is being given back. */
static void publish_tail(RingReader *reader, RingHeader *ring)
{
    guint32 tail = reader->position - reader->position % getpagesize();
    if (reader->index >= RESIDENT_RINGS && tail - reader->tail < LEAST_GIVEN_BACK &&
        !ring->writer_waiting)
        return;
    if (tail < reader->tail) {
        hand_back(reader, ring, reader->tail, capacity_of(reader));
        reader->tail = 0;
    }
    hand_back(reader, ring, reader->tail, tail);
    reader->tail = tail;
    if (ring->tail != tail)
        ring->tail = tail;
    if (ring->writer_waiting && atomic_exchange(&ring->writer_waiting, 0))
        syscall(SYS_futex, &ring->tail, FUTEX_WAKE, 1);
}

static DecodeResult decode_to(RingReader *reader, RingHeader *ring, guint32 end)
{
    return decoder_run(&reader->decoder,
                       cursor_over(data_of(ring) + reader->position, end - reader->position));
}

static gboolean decode_to_head(RingReader *reader, RingHeader *ring)
{
    if (reader->head < reader->position) {
        if (decode_to(reader, ring, capacity_of(reader)) != DECODED_TO_WRAP)
            return FALSE;
        reader->position = 0;
    }
    return decode_to(reader, ring, reader->head) == DECODED_ALL;
}

void ring_reader_identify(RingReader *reader, RingHeader *ring, guint32 pid, gint64 now)
{
    Decoder *decoder = &reader->decoder;
    Cursor records = cursor_over(data_of(ring), MIN(reader->head, capacity_of(reader)));
    decoder->id = tasks_thread_id(decoder->recording->tasks, pid, decoder->system_id.tid,
                                  decoder_first_time(decoder, records, now));
}

/* A thread may hold a tally for ever. The decoder will get it again, with whatever is added. */
static void preview_tallies(RingReader *reader, const RingHeader *ring)
{
    reader->decoder.is_previewing = TRUE;
    for (int i = 0; i < RING_TALLIES; i++) {
        Tally tally = ring->tallies[i];
        atomic_thread_fence(memory_order_acquire);
        if (tally.words[0] && memcmp(&tally, &ring->tallies[i], sizeof tally) == 0)
            decoder_run(&reader->decoder, cursor_over(&tally, sizeof tally));
    }
    reader->decoder.is_previewing = FALSE;
}

void ring_reader_drain(RingReader *reader, RingHeader *ring)
{
    /* The writer's next record will set a head that makes sense again. */
    gboolean head_is_sound = reader->head < capacity_of(reader) && reader->head % 8 == 0;
    gboolean intact = ring->owner == reader->owner && head_is_sound;
    if (head_is_sound && reader->head != reader->position) {
        intact = decode_to_head(reader, ring) && intact;
        reader->position = reader->head;
    }
    if (!intact) {
        journal_loss(reader->decoder.recording->journal, LOSS_DAMAGED_RINGS, 1);
        decoder_skip_to_now(&reader->decoder);
        ring->owner = reader->owner;
        guint32 seen = reader->head;
        atomic_compare_exchange_strong(&ring->head, &seen, reader->position);
    }
    publish_tail(reader, ring);
    const Recording *recording = reader->decoder.recording;
    if (recording->is_switched_on)
        decoder_take_held_ranges(&reader->decoder, ring, reader->position);
    if (recording->is_reporting && !recording->is_ending)
        preview_tallies(reader, ring);
}

void ring_reader_end_thread(RingReader *reader, const RingHeader *ring, gint64 time)
{
    Announcement last = ring->announced;
    if (reader->owner && last.words[0])
        decoder_run(&reader->decoder, cursor_over(&last, sizeof last));
    for (int i = 0; reader->owner && i <= RING_TALLIES; i++) {
        Tally tally = i < RING_TALLIES ? ring->tallies[i] : ring->wake;
        if (tally.words[0])
            decoder_run(&reader->decoder, cursor_over(&tally, sizeof tally));
    }
    apis_end_thread(&reader->decoder, time);
}

void ring_reader_release(RingReader *reader, RingHeader *ring)
{
    if (reader->tail || reader->position >= LEAST_GIVEN_BACK)
        give_pages_back(reader, ring, 0, capacity_of(reader));
    decoder_deinit(&reader->decoder);
    *reader = (RingReader){.index = reader->index};
    ring->head = ring->tail = 0;
    ring->call.start = 0;
    ring->held_count = 0;
    ring->announced.words[0] = 0;
    memset(ring->tallies, 0, sizeof ring->tallies);
    ring->wake.words[0] = 0;
    ring->python.state = 0;
    ring->self_sampling.since = 0;
    ring->self_sampling.until = 0;
    ring->owner = 0;
}
