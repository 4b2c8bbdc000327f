#include "import/hexagon/stream.h"

#include "base/containers/sorting.h"
#include "base/progress.h"

enum {
    BLOCK_COUNT = 8,
    BLOCK_TEXT_BYTES = 1 << 21,
};

typedef struct {
    size_t count; /* 0 only in the last */
    gboolean is_sorted;
    HexagonEvent events[STREAM_BLOCK_EVENTS];
} Block;

struct Stream {
    GAsyncQueue *full, *free;
    GThread *reader;
    gint is_cancelled;
    Block *current, *following;
    size_t position;

    /* These belong to `reader` until it has sent the last block. */
    GPtrArray *files;
    HexagonEvent *heads; /* a heap with the next event of each file that has one */
    size_t head_count;
    GError *failure;
};

static gboolean precedes(const HexagonEvent *a, const HexagonEvent *b)
{
    return a->cycle != b->cycle ? a->cycle < b->cycle : a->file < b->file;
}

static void sift_down(Stream *stream, size_t at)
{
    HexagonEvent *heads = stream->heads;
    for (size_t child; (child = 2 * at + 1) < stream->head_count; at = child) {
        child += child + 1 < stream->head_count && precedes(&heads[child + 1], &heads[child]);
        if (!precedes(&heads[child], &heads[at]))
            return;
        HexagonEvent swapped = heads[at];
        heads[at] = heads[child];
        heads[child] = swapped;
    }
}

static gboolean read_head(Stream *stream, guint file, HexagonEvent *head)
{
    if (stream->failure || !log_file_next(stream->files->pdata[file], head, &stream->failure))
        return FALSE;
    head->file = file;
    return TRUE;
}

static Block *fill_block(Stream *stream)
{
    Block *block = g_async_queue_pop(stream->free);
    block->is_sorted = TRUE;
    if (g_atomic_int_get(&stream->is_cancelled))
        return block;
    size_t text_bytes = 0;
    while (stream->head_count && !stream->failure && block->count < STREAM_BLOCK_EVENTS &&
           text_bytes < BLOCK_TEXT_BYTES) {
        HexagonEvent *event = &block->events[block->count];
        *event = stream->heads[0];
        block->is_sorted &= !block->count++ || event[-1].cycle <= event->cycle;
        text_bytes += event->text ? strlen(event->text) : 0;
        if (!read_head(stream, event->file, &stream->heads[0]))
            stream->heads[0] = stream->heads[--stream->head_count];
        sift_down(stream, 0);
    }
    return block;
}

static int compare_cycles(const void *left, const void *right)
{
    return COMPARE(((const HexagonEvent *)left)->cycle, ((const HexagonEvent *)right)->cycle);
}

/* How a dump orders its threads is not known. Both keep their sizes. */
static void sort_together(Block *first, Block *second)
{
    if (first->is_sorted && second->is_sorted &&
        (!second->count || first->events[first->count - 1].cycle <= second->events[0].cycle))
        return;
    g_autoptr(Array) both = array_sized_new(sizeof(HexagonEvent), first->count + second->count);
    array_append(both, first->events, first->count);
    array_append(both, second->events, second->count);
    sort_array(both, compare_cycles);
    const HexagonEvent *sorted = &array_index(both, HexagonEvent, 0);
    memcpy(first->events, sorted, first->count * sizeof *sorted);
    memcpy(second->events, sorted + first->count, second->count * sizeof *sorted);
    second->is_sorted = TRUE;
}

static void show_progress(const Stream *stream, Progress *progress)
{
    guint64 done = 0, total = 0;
    for (guint i = 0; i < stream->files->len; i++) {
        const Source *source = ((const LogFile *)stream->files->pdata[i])->source;
        done += source->size ? source_position(source) : 0;
        total += source->size;
    }
    progress_update(progress, done, total);
}

static void *read_blocks(void *data)
{
    Stream *stream = data;
    for (guint file = 0; file < stream->files->len; file++)
        stream->head_count += read_head(stream, file, &stream->heads[stream->head_count]);
    for (size_t i = stream->head_count / 2; i--;)
        sift_down(stream, i);

    Progress *progress = progress_new("Importing");
    Block *held = fill_block(stream);
    while (held->count) {
        Block *next = fill_block(stream);
        sort_together(held, next);
        g_async_queue_push(stream->full, held);
        held = next;
        show_progress(stream, progress);
    }
    progress_free(progress);
    g_async_queue_push(stream->full, held);
    return NULL;
}

Stream *stream_new(GPtrArray *files)
{
    Stream *stream = g_new0(Stream, 1);
    stream->files = files;
    stream->heads = g_new0(HexagonEvent, files->len);
    stream->full = g_async_queue_new();
    stream->free = g_async_queue_new_full(g_free);
    for (int i = 0; i < BLOCK_COUNT; i++)
        g_async_queue_push(stream->free, g_new0(Block, 1));
    stream->reader = g_thread_new("weft-parse", read_blocks, stream);
    stream->following = g_async_queue_pop(stream->full);
    return stream;
}

/* FALSE after the last block with events. */
static gboolean advance(Stream *stream)
{
    Block *done = g_steal_pointer(&stream->current);
    if (done) {
        while (done->count)
            g_free(done->events[--done->count].text);
        g_async_queue_push(stream->free, done);
    }
    if (!stream->following->count)
        return FALSE;
    stream->current = stream->following;
    stream->following = g_async_queue_pop(stream->full);
    stream->position = 0;
    return TRUE;
}

void stream_free(Stream *stream)
{
    if (!stream)
        return;
    g_atomic_int_set(&stream->is_cancelled, TRUE);
    while (advance(stream))
        ;
    g_thread_join(stream->reader);
    for (size_t i = 0; i < stream->head_count; i++)
        g_free(stream->heads[i].text);
    g_free(stream->heads);
    g_free(stream->following);
    g_async_queue_unref(stream->full);
    g_async_queue_unref(stream->free);
    g_clear_error(&stream->failure);
    g_free(stream);
}

const HexagonEvent *stream_next(Stream *stream, GError **error)
{
    if ((stream->current && ++stream->position < stream->current->count) || advance(stream))
        return &stream->current->events[stream->position];
    if (stream->failure)
        g_propagate_error(error, g_steal_pointer(&stream->failure));
    return NULL;
}

const HexagonEvent *stream_peek(const Stream *stream, size_t distance)
{
    size_t at = stream->position + distance;
    if (at < stream->current->count)
        return &stream->current->events[at];
    at -= stream->current->count;
    return at < stream->following->count ? &stream->following->events[at] : NULL;
}
