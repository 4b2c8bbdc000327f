#include "import/perf/record.h"

enum {
    WORD = sizeof(guint64),
    BRANCH_WORDS = 3,
    /* These are newer than some kernel headers. */
    READ_FORMAT_LOST = 1 << 4,
    BRANCHES_HAVE_COUNTERS = 1 << 19,
    TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
};

static guint64 bytes_of(guint64 fields)
{
    return (guint64)__builtin_popcountll(fields) * WORD;
}

static guint64 word_if(guint64 is_present, Cursor *in)
{
    return is_present ? cursor_u64(in) : 0;
}

static Cursor take_words(Cursor *in, guint64 count, guint64 words_in_each)
{
    return cursor_split(in, MIN(count, G_MAXUINT32) * words_in_each * WORD);
}

static Cursor last_bytes(Cursor body, guint64 size)
{
    cursor_take(&body, cursor_left(&body) - size);
    return body;
}

/* perf sees to it that all events have their id in the same place. */
static guint64 find_id(const struct perf_event_attr *any, gboolean is_sample, Cursor body)
{
    guint64 fields = any->sample_type;
    gboolean is_outermost = (fields & PERF_SAMPLE_IDENTIFIER) != 0;
    if (!is_outermost && !(fields & PERF_SAMPLE_ID))
        return 0;
    guint64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    guint64 after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (is_sample)
        cursor_take(&body, is_outermost ? 0 : bytes_of(fields & before));
    else if (any->sample_id_all)
        body = last_bytes(body, WORD + (is_outermost ? 0 : bytes_of(fields & after)));
    else
        return 0;
    return cursor_u64(&body);
}

RecordOrigin record_origin(const PerfHeader *header, guint32 type, Cursor in)
{
    RecordOrigin origin = {.pid = NO_TASK, .tid = NO_TASK, .cpu = -1};
    if (type >= FIRST_RECORD_OF_PERF || !header->events->len)
        return origin;
    gboolean is_sample = type == PERF_RECORD_SAMPLE;
    const PerfEvent *first = header->events->pdata[0];
    origin.id = find_id(&first->attributes, is_sample, in);
    const PerfCounter *counter = origin.id ? perf_header_counter(header, origin.id) : NULL;
    if (!counter && origin.id && is_sample && header->events->len > 1)
        return origin;
    origin.event = counter ? counter->event : first;
    origin.cpu = counter ? counter->cpu : -1;

    guint64 fields = origin.event->attributes.sample_type;
    if (is_sample)
        cursor_take(&in, bytes_of(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
    else if (origin.event->attributes.sample_id_all)
        in = last_bytes(in, bytes_of((fields &= TRAILER_FIELDS)));
    else
        return origin;
    if (fields & PERF_SAMPLE_TID) {
        origin.pid = cursor_u32(&in);
        origin.tid = cursor_u32(&in);
    }
    origin.time = word_if(fields & PERF_SAMPLE_TIME, &in);
    cursor_take(&in,
                bytes_of(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU)
        origin.cpu = (gint32)cursor_u32(&in);
    return origin;
}

static guint64 time_bytes(guint64 format)
{
    return bytes_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static Cursor take_counts(guint64 format, Cursor *in)
{
    guint64 words = 1 + bytes_of(format & (PERF_FORMAT_ID | READ_FORMAT_LOST)) / WORD;
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_split(in, words * WORD + time_bytes(format));
    guint64 count = cursor_u64(in);
    cursor_take(in, time_bytes(format));
    return take_words(in, count, words);
}

gboolean record_next_count(const PerfEvent *event, Cursor *counts, guint64 *count, guint64 *id)
{
    guint64 format = event->attributes.read_format;
    *count = cursor_u64(counts);
    cursor_take(counts, format & PERF_FORMAT_GROUP ? 0 : time_bytes(format));
    *id = word_if(format & PERF_FORMAT_ID, counts);
    word_if(format & READ_FORMAT_LOST, counts);
    return !counts->failed;
}

static Cursor take_branches(guint64 kinds, Cursor *in)
{
    guint64 count = cursor_u64(in);
    word_if(kinds & PERF_SAMPLE_BRANCH_HW_INDEX, in);
    Cursor branches = take_words(in, count, BRANCH_WORDS);
    take_words(in, count, (kinds & BRANCHES_HAVE_COUNTERS) != 0);
    return kinds & PERF_SAMPLE_BRANCH_CALL_STACK ? branches : (Cursor){0};
}

/* The fields after the stack, such as a memory access's latency, are not used. */
gboolean record_decode_sample(const PerfEvent *event, Cursor in, PerfSample *sample)
{
    const struct perf_event_attr *attributes = &event->attributes;
    guint64 fields = attributes->sample_type;
    *sample = (PerfSample){.period = attributes->freq ? 1 : attributes->sample_period};
    word_if(fields & PERF_SAMPLE_IDENTIFIER, &in);
    sample->ip = word_if(fields & PERF_SAMPLE_IP, &in);
    cursor_take(&in,
                bytes_of(fields & (TRAILER_FIELDS | PERF_SAMPLE_ADDR) & ~PERF_SAMPLE_IDENTIFIER));
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(&in);
    if (fields & PERF_SAMPLE_READ)
        sample->counts = take_counts(attributes->read_format, &in);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_words(&in, cursor_u64(&in), 1);
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = cursor_split(&in, cursor_u32(&in));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(attributes->branch_sample_type, &in);
    sample->abi = word_if(fields & PERF_SAMPLE_REGS_USER, &in);
    if (sample->abi)
        sample->registers = cursor_split(&in, bytes_of(attributes->sample_regs_user));
    guint64 room = word_if(fields & PERF_SAMPLE_STACK_USER, &in);
    if (room) {
        Cursor whole = cursor_split(&in, room);
        guint64 used = cursor_u64(&in);
        sample->stack = cursor_split(&whole, MIN(used, room));
    }
    return !in.failed;
}
