#include "base/containers/external_sort.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/containers/heap.h"
#include "base/containers/merge_sort.h"
#include "base/containers/ordering.h"
#include "base/error.h"
#include "base/message.h"
#include "base/parallel.h"
#include "base/scratch.h"

enum {
    /* Unsorted records are read to and fro, so they should not be far beyond the caches. */
    MAX_UNSORTED_BYTES = 32 << 20,
    PART_OF_MEMORY = 8,
    LEAST_BYTES = 256 << 10,
    MIN_RECORDS_PER_THREAD = 1 << 15,
    MIN_RECORDS_FOR_RADIX = 2048,
    WRITE_BYTES = 256 << 10,
    MIN_READ_BYTES = 4 << 10,
    MAX_READ_BYTES = 64 << 10,
    PREFETCH_RECORDS = 8,
    CACHE_LINE = 64,
};

/* Sorted records. If they are in a file, `buffer` has a stretch of them. */
typedef struct {
    int fd; /* or -1 */
    off_t start;
    size_t size;
    char *buffer;
    size_t capacity, at, filled;
    size_t read; /* of `size` */
} Run;

struct Sorter {
    size_t bytes;
    gboolean may_lack_file;
    GCompareFunc break_tie;
    guint64 count;

    char *records; /* that are in no run yet */
    size_t used, capacity;
    Array *keys; /* HeapEntry, whose `item` is the record's offset */

    Array *runs;
    size_t bytes_in_runs; /* of those in memory */
    Array *files;         /* descriptors */
    off_t file_size;
    int fd; /* the one that it writes to, or -1 */

    gboolean is_reading;
    Array *heads; /* a heap of HeapEntry, whose `item` is the run */
    GError *failure;
};

Sorter *sorter_new(size_t bytes)
{
    Sorter *sorter = g_new(Sorter, 1);
    *sorter = (Sorter){bytes,
                       .keys = array_new(sizeof(HeapEntry)),
                       .runs = array_new(sizeof(Run)),
                       .files = array_new(sizeof(int)),
                       .fd = -1,
                       .heads = array_new(sizeof(HeapEntry))};
    return sorter;
}

Sorter *sorter_new_within_limit(size_t count)
{
    Sorter *sorter = sorter_new(MAX(memory_limit() / PART_OF_MEMORY / count, LEAST_BYTES));
    sorter->may_lack_file = TRUE;
    return sorter;
}

void sorter_free(Sorter *sorter)
{
    if (!sorter)
        return;
    foreach(Run, run, sorter->runs) bulk_free(run->buffer);
    foreach(int, fd, sorter->files) close(*fd);
    array_unref(sorter->runs);
    array_unref(sorter->files);
    array_unref(sorter->heads);
    array_unref(sorter->keys);
    g_clear_error(&sorter->failure);
    g_free(sorter->records);
    g_free(sorter);
}

void sorter_break_ties(Sorter *sorter, GCompareFunc compare)
{
    sorter->break_tie = compare;
}

static HeapEntry key_of(const SorterKey *record, guint32 item)
{
    return (HeapEntry){.time = record->start, .rank = ~record->end, .item = item};
}

static const SorterKey *record_of(const Sorter *sorter, const HeapEntry *key)
{
    return (const SorterKey *)(sorter->records + key->item);
}

static inline int compare_keys(const void *left, const void *right, void *data)
{
    const HeapEntry *a = left, *b = right;
    const Sorter *sorter = data;
    if (a->time != b->time)
        return a->time > b->time;
    if (a->rank != b->rank || !sorter->break_tie)
        return a->rank > b->rank;
    return sorter->break_tie(record_of(sorter, a), record_of(sorter, b));
}

/* The merge sort is quick on keys that are nearly in order, and a radix sort makes them so. */
static void sort_keys(Sorter *sorter, HeapEntry *keys, guint count)
{
    guint descents = 0;
    for (guint i = 2; i < count; i++)
        descents += keys[i].time < keys[i / 2].time;
    if (count >= MIN_RECORDS_FOR_RADIX && descents > count / 8) {
        g_auto(Ordering) ordering = ordering_init(count);
        ORDER_BY(&ordering, at, keys[at].time);
        g_autofree HeapEntry *unsorted = g_memdup2(keys, count * sizeof *keys);
        for (guint i = 0; i < count; i++)
            keys[i] = unsorted[ordering.entries[i].position];
    }
    merge_sort(keys, count, sizeof *keys, compare_keys, sorter);
}

/* One thread's share of the unsorted records. */
typedef struct {
    Sorter *sorter;
    HeapEntry *keys;
    guint count;
    Run run;
    int write_errno;
} Slice;

/* The kernel copies much faster if memory and file are aligned alike. */
static size_t padding_to_match(const char *buffer, off_t offset)
{
    return ((guintptr)offset - (guintptr)buffer) % CACHE_LINE;
}

static void write_bytes(Slice *slice, const char *bytes, size_t size, off_t *offset)
{
    for (ssize_t written; size && !slice->write_errno; size -= written, bytes += written) {
        written = pwrite(slice->run.fd, bytes, size, *offset);
        slice->write_errno = written < 0 && errno != EINTR ? errno : 0;
        written = MAX(written, 0);
        *offset += written;
    }
}

static void make_run(guint index, void *slices)
{
    Slice *slice = (Slice *)slices + index;
    sort_keys(slice->sorter, slice->keys, slice->count);
    Run *run = &slice->run;
    size_t room = run->fd < 0 ? run->size : WRITE_BYTES, used = 0;
    bulk_autofree char *buffer = bulk_new(char, room + CACHE_LINE);
    off_t offset = run->start;
    char *out = buffer;
    for (guint i = 0; i < slice->count; i++) {
        const HeapEntry *later = &slice->keys[MIN(i + PREFETCH_RECORDS, slice->count - 1)];
        __builtin_prefetch(record_of(slice->sorter, later));
        __builtin_prefetch((const void *)((guintptr)record_of(slice->sorter, later) + 64));
        const SorterKey *record = record_of(slice->sorter, &slice->keys[i]);
        if (record->size > room - used) {
            write_bytes(slice, out, used, &offset);
            used = 0;
        }
        if (record->size > room) {
            write_bytes(slice, (const char *)record, record->size, &offset);
        } else {
            if (!used && run->fd >= 0)
                out = buffer + padding_to_match(buffer, offset);
            memcpy(out + used, record, record->size);
            used += record->size;
        }
    }
    if (run->fd < 0)
        run->buffer = g_steal_pointer(&buffer);
    else
        write_bytes(slice, out, used, &offset);
}

static void fail_on_file(Sorter *sorter, const char *verb, int number)
{
    errno = number;
    if (!sorter->failure)
        set_errno_error(&sorter->failure, "cannot %s a temporary file in %s (TMPDIR)", verb,
                        scratch_folder());
}

static size_t most_unsorted(const Sorter *sorter)
{
    return MIN(sorter->bytes / 2, MAX_UNSORTED_BYTES);
}

static void make_runs(Sorter *sorter, gboolean in_memory)
{
    if (!in_memory && sorter->fd < 0 && !sorter->failure) {
        sorter->fd = scratch_file_open(sorter->may_lack_file ? NULL : &sorter->failure);
        in_memory = sorter->fd < 0;
        array_append(sorter->files, &sorter->fd, !in_memory);
    }
    guint records = sorter->keys->len, count = records / MIN_RECORDS_PER_THREAD;
    count = sorter->failure || !records ? 0 : count > 1 ? MIN(count, g_get_num_processors()) : 1;
    g_autofree Slice *slices = g_new(Slice, count);
    HeapEntry *keys = (HeapEntry *)sorter->keys->data;
    for (guint i = 0; i < count; i++) {
        guint first = (guint64)records * i / count, end = (guint64)records * (i + 1) / count;
        size_t size = (end < records ? keys[end].item : sorter->used) - keys[first].item;
        Run run = {in_memory ? -1 : sorter->fd, sorter->file_size + keys[first].item, size};
        slices[i] = (Slice){sorter, keys + first, end - first, run};
    }
    run_in_parallel(count, make_run, slices);
    for (guint i = 0; i < count; i++) {
        array_add(sorter->runs, slices[i].run);
        if (slices[i].write_errno)
            fail_on_file(sorter, "write", slices[i].write_errno);
    }
    if (in_memory)
        sorter->bytes_in_runs += sorter->used;
    else
        sorter->file_size += (off_t)sorter->used;
    sorter->used = sorter->keys->len = 0;
}

static void make_last_runs(Sorter *sorter)
{
    make_runs(sorter, TRUE);
    g_clear_pointer(&sorter->records, g_free);
    sorter->capacity = 0;
    array_unref(sorter->keys);
    sorter->keys = array_new(sizeof(HeapEntry));
}

void *sorter_make(Sorter *sorter, SorterKey key)
{
    key.size += -key.size % 8;
    size_t most = most_unsorted(sorter);
    if (G_UNLIKELY(sorter->used + key.size > most))
        make_runs(sorter, sorter->bytes_in_runs + sorter->used + most <= sorter->bytes);
    if (G_UNLIKELY(sorter->used + key.size > sorter->capacity)) {
        sorter->capacity = MAX(sorter->used + key.size, MIN(4 * sorter->capacity, most));
        sorter->records = g_realloc(sorter->records, sorter->capacity);
    }
    SorterKey *record = (SorterKey *)(sorter->records + sorter->used);
    memset((char *)record + key.size - 8, 0, 8);
    *record = key;
    *(HeapEntry *)array_extend(sorter->keys, 1) = key_of(record, sorter->used);
    sorter->used += key.size;
    sorter->count++;
    return record;
}

void sorter_add(Sorter *sorter, const SorterKey *record)
{
    memcpy(sorter_make(sorter, *record), record, record->size);
}

void sorter_absorb(Sorter *sorter, Sorter *other)
{
    make_last_runs(sorter);
    make_last_runs(other);
    array_append(sorter->runs, other->runs->data, other->runs->len);
    array_append(sorter->files, other->files->data, other->files->len);
    other->runs->len = other->files->len = 0;
    sorter->bytes_in_runs += other->bytes_in_runs;
    sorter->count += other->count;
    sorter->failure = sorter->failure ?: g_steal_pointer(&other->failure);
    sorter_free(other);
}

guint64 sorter_count(const Sorter *sorter)
{
    return sorter->count;
}

static const SorterKey *head_of(const Run *run)
{
    return (const SorterKey *)(run->buffer + run->at);
}

/* Whether the run has `size` more bytes, which are then in its buffer. */
static gboolean read_ahead(Sorter *sorter, Run *run, size_t size)
{
    size_t left = run->filled - run->at;
    if (left >= size || run->read == run->size)
        return left >= size;
    if (size > run->capacity) {
        size_t share = CLAMP(sorter->bytes / 4 / sorter->runs->len, MIN_READ_BYTES, MAX_READ_BYTES);
        run->capacity = MAX(size, share);
        run->buffer = bulk_resize(run->buffer, run->capacity + CACHE_LINE);
    }
    off_t offset = run->start + (off_t)run->read;
    size_t at = padding_to_match(run->buffer + left, offset);
    memmove(run->buffer + at, run->buffer + run->at, left);
    size_t wanted = MIN(run->capacity - left, run->size - run->read);
    errno = EIO;
    if (pread(run->fd, run->buffer + at + left, wanted, offset) != (ssize_t)wanted) {
        fail_on_file(sorter, "read back", errno);
        return FALSE;
    }
    run->read += wanted;
    run->at = at;
    run->filled = at + left + wanted;
    return TRUE;
}

static gboolean has_head(Sorter *sorter, Run *run)
{
    return read_ahead(sorter, run, sizeof(SorterKey)) &&
           read_ahead(sorter, run, head_of(run)->size);
}

static Run *run_of(const Sorter *sorter, const HeapEntry *head)
{
    return &array_index(sorter->runs, Run, head->item);
}

static inline gboolean precedes(const Sorter *sorter, const HeapEntry *a, const HeapEntry *b)
{
    int order = G_UNLIKELY(a->time == b->time && a->rank == b->rank && sorter->break_tie)
                    ? sorter->break_tie(head_of(run_of(sorter, a)), head_of(run_of(sorter, b)))
                    : 0;
    return order ? order < 0 : heap_entry_precedes(a, b);
}

/* As heap_replace_top, from any place, and minding the ties. */
static void sift_down(Sorter *sorter, size_t at, HeapEntry entry)
{
    HeapEntry *heads = (HeapEntry *)sorter->heads->data;
    for (size_t child, count = sorter->heads->len; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(sorter, &heads[child + 1], &heads[child]);
        if (!precedes(sorter, &heads[child], &entry))
            break;
        heads[at] = heads[child];
    }
    heads[at] = entry;
}

static void start_merge(Sorter *sorter)
{
    make_last_runs(sorter);
    Array *heads = array_set_size(sorter->heads, 0);
    for (guint i = 0; i < sorter->runs->len && !sorter->failure; i++) {
        Run *run = &array_index(sorter->runs, Run, i);
        run->at = 0;
        run->filled = run->read = run->fd < 0 ? run->size : 0;
        if (has_head(sorter, run))
            *(HeapEntry *)array_extend(heads, 1) = key_of(head_of(run), i);
    }
    for (guint i = heads->len / 2; i--;)
        sift_down(sorter, i, array_index(heads, HeapEntry, i));
    sorter->is_reading = TRUE;
}

static void step_merge(Sorter *sorter)
{
    HeapEntry *heads = (HeapEntry *)sorter->heads->data;
    Run *run = run_of(sorter, heads);
    run->at += head_of(run)->size;
    __builtin_prefetch((const void *)((guintptr)head_of(run) + 256));
    sift_down(sorter, 0,
              has_head(sorter, run) ? key_of(head_of(run), heads->item)
                                    : heads[--sorter->heads->len]);
}

const SorterKey *sorter_next(Sorter *sorter)
{
    if (!sorter->is_reading)
        start_merge(sorter);
    else if (sorter->heads->len && !sorter->failure)
        step_merge(sorter);
    return sorter->failure || !sorter->heads->len
               ? NULL
               : head_of(run_of(sorter, (const HeapEntry *)sorter->heads->data));
}

const void *sorter_next_or_exit(Sorter *sorter)
{
    const SorterKey *record = sorter_next(sorter);
    if (!sorter->failure)
        return record;
    message("%s", sorter->failure->message);
    _exit(EXIT_FAILURE);
}

void sorter_rewind(Sorter *sorter)
{
    sorter->is_reading = FALSE;
}

gboolean sorter_check(const Sorter *sorter, GError **error)
{
    if (sorter->failure)
        g_propagate_error(error, g_error_copy(sorter->failure));
    return !sorter->failure;
}
