#include "base/containers/external_sort.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "base/containers/heap.h"
#include "base/containers/merge_sort.h"
#include "base/error.h"
#include "base/scratch.h"
#include "base/sink.h"

enum {
    READ_BYTES = 64 * 1024,
};

/* A sorted stretch of the file, and a buffer that starts with its next record. */
typedef struct {
    off_t unread;
    off_t end;
    char *buffer;
    size_t at;
    size_t filled;
} Run;

struct Sorter {
    size_t run_bytes;
    char *records;
    size_t used;
    HeapEntry *keys; /* `item` is the record's offset */
    size_t key_count;
    guint64 count;

    int fd;
    Sink *file;
    off_t file_size;
    Array *runs;

    gboolean reading;
    size_t next_key;
    Heap heads; /* `item` is the run */
    GError *failure;
};

Sorter *sorter_new(size_t run_bytes)
{
    Sorter *sorter = g_new0(Sorter, 1);
    sorter->run_bytes = MAX(run_bytes, SORTER_RECORD_BYTES_MAX);
    sorter->records = g_malloc(sorter->run_bytes);
    sorter->keys = g_new(HeapEntry, sorter->run_bytes / sizeof(SorterKey));
    sorter->fd = -1;
    sorter->runs = array_new(sizeof(Run));
    return sorter;
}

void sorter_free(Sorter *sorter)
{
    if (!sorter)
        return;
    for (guint i = 0; i < sorter->runs->len; i++)
        g_free(array_index(sorter->runs, Run, i).buffer);
    array_unref(sorter->runs);
    sink_free(sorter->file);
    if (sorter->fd >= 0)
        close(sorter->fd);
    g_clear_error(&sorter->failure);
    g_free(sorter->heads.entries);
    g_free(sorter->keys);
    g_free(sorter->records);
    g_free(sorter);
}

static HeapEntry key_of(const SorterKey *record, guint32 item)
{
    return (HeapEntry){.time = record->start, .rank = ~record->end, .item = item};
}

static inline int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return heap_entry_precedes(right, left);
}

static void sort_keys(Sorter *sorter)
{
    merge_sort(sorter->keys, sorter->key_count, sizeof *sorter->keys, compare_keys, NULL);
}

static const SorterKey *record_of(const Sorter *sorter, size_t key)
{
    return (const SorterKey *)(sorter->records + sorter->keys[key].item);
}

static gboolean open_file(Sorter *sorter)
{
    sorter->fd = scratch_file_open(&sorter->failure);
    if (sorter->fd < 0)
        return FALSE;
    g_autofree char *name = g_strdup_printf("a temporary file in %s (TMPDIR)", scratch_folder());
    sorter->file = sink_new(fcntl(sorter->fd, F_DUPFD_CLOEXEC, 0), name, FALSE);
    return TRUE;
}

static void write_run(Sorter *sorter)
{
    if (!sorter->failure && (sorter->file || open_file(sorter))) {
        sort_keys(sorter);
        for (size_t i = 0; i < sorter->key_count; i++)
            sink_bytes(sorter->file, record_of(sorter, i), record_of(sorter, i)->size);
        Run run = {.unread = sorter->file_size, .end = sorter->file_size + sorter->used};
        array_add(sorter->runs, run);
        sorter->file_size = run.end;
    }
    sorter->used = sorter->key_count = 0;
}

void sorter_add(Sorter *sorter, const SorterKey *record)
{
    if (record->size > sorter->run_bytes - sorter->used)
        write_run(sorter);
    memcpy(sorter->records + sorter->used, record, record->size);
    sorter->keys[sorter->key_count++] = key_of(record, sorter->used);
    sorter->used += record->size;
    sorter->count++;
}

guint64 sorter_count(const Sorter *sorter)
{
    return sorter->count;
}

/* The run's next record, whole in its buffer; NULL at its end or on failure. */
static const SorterKey *head_of(Sorter *sorter, Run *run)
{
    size_t left = run->filled - run->at;
    if (left < SORTER_RECORD_BYTES_MAX && run->unread < run->end) {
        memmove(run->buffer, run->buffer + run->at, left);
        size_t wanted = MIN(READ_BYTES - left, (size_t)(run->end - run->unread));
        errno = EIO;
        if (pread(sorter->fd, run->buffer + left, wanted, run->unread) != (ssize_t)wanted) {
            if (!sorter->failure)
                set_errno_error(&sorter->failure, "cannot read back %s", sorter->file->name);
            return NULL;
        }
        run->unread += wanted;
        run->at = 0;
        run->filled = left += wanted;
    }
    return left ? (const SorterKey *)(run->buffer + run->at) : NULL;
}

static void start_merge(Sorter *sorter)
{
    write_run(sorter);
    if (!sink_finish(sorter->file, &sorter->failure))
        return;
    for (guint i = 0; i < sorter->runs->len; i++) {
        Run *run = &array_index(sorter->runs, Run, i);
        run->buffer = g_malloc(READ_BYTES);
        const SorterKey *head = head_of(sorter, run);
        if (head)
            heap_push(&sorter->heads, key_of(head, i));
    }
}

static Run *leading_run(const Sorter *sorter)
{
    return &array_index(sorter->runs, Run, sorter->heads.entries[0].item);
}

static void step_merge(Sorter *sorter)
{
    Run *run = leading_run(sorter);
    run->at += ((const SorterKey *)(run->buffer + run->at))->size;
    const SorterKey *head = head_of(sorter, run);
    if (head)
        heap_replace_top(&sorter->heads, key_of(head, sorter->heads.entries[0].item));
    else
        heap_pop(&sorter->heads);
}

const SorterKey *sorter_next(Sorter *sorter)
{
    gboolean first = !sorter->reading;
    sorter->reading = TRUE;
    if (!sorter->file) {
        if (first)
            sort_keys(sorter);
        gboolean more = !sorter->failure && sorter->next_key < sorter->key_count;
        return more ? record_of(sorter, sorter->next_key++) : NULL;
    }
    if (first)
        start_merge(sorter);
    else if (sorter->heads.count)
        step_merge(sorter);
    if (sorter->failure || !sorter->heads.count)
        return NULL;
    const Run *run = leading_run(sorter);
    return (const SorterKey *)(run->buffer + run->at);
}

gboolean sorter_check(const Sorter *sorter, GError **error)
{
    if (sorter->failure)
        g_propagate_error(error, g_error_copy(sorter->failure));
    return !sorter->failure;
}
