#include "import/perf/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/scratch.h"
#include "import/perf/stream.h"

enum {
    /* Where rounds are missing or huge, the older half goes out when so much is waiting. */
    MAX_WAITING_BYTES = 512 << 20,
    MAX_WAITING_RECORDS = 1 << 21,
};

#define LATEST_TIME (G_MAXINT64 / 4)

typedef struct {
    gint64 time; /* first, for sort_by_time */
    StoredRecord stored;
} Waiting;

typedef struct {
    PerfStream *stream;
    gint64 latest;
    gboolean has_ended;
} Input;

struct PerfReader {
    PerfHeader header;
    BlockPool blocks;
    Array *inputs;
    gboolean is_unfinished;
    char *damage;

    Array *waiting;
    guint taken, ready; /* the records between these are in their final order */
    gint64 latest, latest_of_last_round;
    Block *lent; /* holds `current` */
    PerfDataRecord current;
};

static gboolean has_magic(Cursor head, const char *magic)
{
    const guint8 *start = cursor_take(&head, strlen(magic));
    return start && memcmp(start, magic, strlen(magic)) == 0;
}

gboolean perf_data_recognises(Cursor head)
{
    return has_magic(head, PERF_MAGIC) || has_magic(head, PERF_MAGIC_SWAPPED) ||
           has_magic(head, PERF_MAGIC_OLD);
}

static void add_input(PerfReader *reader, PerfStream *stream)
{
    array_append(reader->inputs, &(Input){stream}, 1);
}

static void clear_input(gpointer input)
{
    perf_stream_free(((Input *)input)->stream);
}

/* `perf record --threads` writes the header to "data", and records to "data.0" and so on. */
static gboolean add_siblings(PerfReader *reader, const Source *source, GError **error)
{
    for (guint number = 0;; number++) {
        g_autofree char *path = g_strdup_printf("%s.%u", source->name, number);
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return (number && errno == ENOENT) ||
                   fail_errno(error, "it is from 'perf record --threads', and needs %s", path);
        add_input(reader, perf_stream_of_section(&reader->blocks, fd, (Section){0}));
    }
}

/* What describes the records follows them, so a pipe or a packed file is copied first. */
static int open_seekable(Source *source, GError **error)
{
    if (!source->unpacker && source->size) {
        int fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            set_errno_error(error, "cannot read it");
        return fd;
    }
    int fd = scratch_file_open(error);
    if (fd < 0 || source_copy(source, fd, error))
        return fd;
    close(fd);
    return -1;
}

static gboolean open_file(PerfReader *reader, Source *source, GError **error)
{
    int fd = open_seekable(source, error);
    if (fd < 0)
        return FALSE;
    Section data = {0};
    gboolean is_read = perf_header_read_file(&reader->header, fd, &data, error);
    add_input(reader, perf_stream_of_section(&reader->blocks, fd, data));
    reader->is_unfinished = !data.size;
    return is_read && (!reader->header.is_directory || add_siblings(reader, source, error));
}

static gboolean open_source(PerfReader *reader, Source *source, GError **error)
{
    Cursor head = source_head(source);
    if (has_magic(head, PERF_MAGIC_SWAPPED))
        return fail_with(error,
                         "it is from a big-endian machine, whose perf.data weft cannot read");
    if (has_magic(head, PERF_MAGIC_OLD))
        return fail_with(error, "it is from a perf older than Linux 3.4, which weft cannot read");
    cursor_take(&head, strlen(PERF_MAGIC));
    if (cursor_u64(&head) != PIPE_HEADER_BYTES)
        return open_file(reader, source, error);
    guint8 skipped[PIPE_HEADER_BYTES];
    if (source_read(source, skipped, sizeof skipped, error) < 0)
        return FALSE;
    add_input(reader, perf_stream_of_source(&reader->blocks, source));
    return TRUE;
}

PerfReader *perf_reader_new(Source *source, GError **error)
{
    g_autoptr(PerfReader) reader = g_new0(PerfReader, 1);
    perf_header_init(&reader->header);
    reader->inputs = array_new(sizeof(Input));
    array_set_clear_func(reader->inputs, clear_input);
    reader->waiting = array_new(sizeof(Waiting));
    if (open_source(reader, source, error))
        return g_steal_pointer(&reader);
    g_prefix_error(error, "%s: ", source->name);
    return NULL;
}

void perf_reader_free(PerfReader *reader)
{
    if (!reader)
        return;
    for (guint i = reader->taken; i < reader->waiting->len; i++)
        block_unref(array_index(reader->waiting, Waiting, i).stored.block);
    block_unref(reader->lent);
    array_unref(reader->waiting);
    array_unref(reader->inputs);
    block_pool_clear(&reader->blocks);
    perf_header_clear(&reader->header);
    g_free(reader->damage);
    g_free(reader);
}

const PerfHeader *perf_reader_header(const PerfReader *reader)
{
    return &reader->header;
}

const char *perf_reader_damage(const PerfReader *reader)
{
    return reader->damage ?: reader->is_unfinished ? "perf did not finish writing it" : NULL;
}

static void end_input(PerfReader *reader, Input *input)
{
    const char *damage = perf_stream_damage(input->stream);
    ptrdiff_t number = input - &array_index(reader->inputs, Input, 0);
    input->has_ended = TRUE;
    if (damage && !reader->damage)
        reader->damage =
            number ? g_strdup_printf("%s of data.%td", damage, number - 1) : g_strdup(damage);
}

/* The one that lags, so that little has to wait. NULL if all have ended. */
static Input *next_input(PerfReader *reader)
{
    Input *chosen = NULL;
    foreach(Input, input, reader->inputs)
    {
        if (!input->has_ended && (!chosen || input->latest < chosen->latest))
            chosen = input;
    }
    return chosen;
}

static void release_until(PerfReader *reader, gint64 time)
{
    sort_by_time(reader->waiting);
    reader->ready = first_at_time(reader->waiting, time + 1);
}

/*
 * A round is one pass of perf over the rings of all CPUs. What it takes in the round after next
 * cannot have happened before anything that it took in this one.
 */
static void finish_round(PerfReader *reader)
{
    release_until(reader, reader->latest_of_last_round);
    reader->latest_of_last_round = reader->latest;
}

static void take_tracing_data(PerfReader *reader, PerfStream *stream, guint32 size)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    if (perf_stream_take_payload(stream, size, size <= MAX_FEATURE_BYTES ? bytes : NULL))
        perf_header_take_feature(&reader->header, FEATURE_TRACING_DATA,
                                 cursor_over(bytes->data, bytes->len));
}

/* FALSE if the reader has used it up. */
static gboolean is_passed_on(PerfReader *reader, PerfStream *stream, StoredRecord *record)
{
    Cursor body = stored_body(record);
    switch (record->header.type) {
    case RECORD_FINISHED_ROUND:
        if (reader->inputs->len == 1)
            finish_round(reader);
        return FALSE;
    case RECORD_TRACING_DATA:
        take_tracing_data(reader, stream, cursor_u32(&body));
        return FALSE;
    case RECORD_AUXTRACE:
        record->header.size = sizeof record->header; /* its block may be gone by then */
        return perf_stream_take_payload(stream, cursor_u64(&body), NULL);
    default:
        return !perf_header_take_record(&reader->header, record->header, body) ||
               record->header.type == RECORD_BUILD_ID;
    }
}

static const PerfDataRecord *present(PerfReader *reader, const StoredRecord *record)
{
    Cursor body = stored_body(record);
    reader->current =
        (PerfDataRecord){record->header, body,
                         record_origin(&reader->header, record->header.type, body), record->offset};
    return &reader->current;
}

static void add_waiting(PerfReader *reader, Input *input, const StoredRecord *record, guint64 time)
{
    Waiting waiting = {(gint64)MIN(time, LATEST_TIME), *record};
    block_ref(record->block);
    array_add(reader->waiting, waiting);
    if (waiting.time < LATEST_TIME) {
        input->latest = MAX(input->latest, waiting.time);
        reader->latest = MAX(reader->latest, waiting.time);
    }
    if (reader->waiting->len >= MAX_WAITING_RECORDS ||
        reader->blocks.bytes_in_use > MAX_WAITING_BYTES) {
        sort_by_time(reader->waiting);
        reader->ready = (reader->waiting->len + 1) / 2;
    }
}

const PerfDataRecord *perf_reader_next(PerfReader *reader)
{
    g_clear_pointer(&reader->lent, block_unref);
    while (reader->taken == reader->ready) {
        if (reader->taken)
            array_remove(reader->waiting, 0, reader->taken);
        reader->taken = reader->ready = 0;
        Input *input = next_input(reader);
        StoredRecord record;
        if (!input && !reader->waiting->len)
            return NULL;
        if (!input) {
            release_until(reader, LATEST_TIME);
        } else if (!perf_stream_next(input->stream, &record)) {
            end_input(reader, input);
        } else if (record.header.type < FIRST_RECORD_OF_PERF ||
                   is_passed_on(reader, input->stream, &record)) {
            guint64 time = present(reader, &record)->origin.time;
            if (!time || time == G_MAXUINT64)
                return &reader->current;
            add_waiting(reader, input, &record, time);
        }
    }
    const StoredRecord *next = &array_index(reader->waiting, Waiting, reader->taken++).stored;
    reader->lent = next->block;
    return present(reader, next);
}
