#include "probe/vulkan/marks.h"

enum {
    BLOCK_QUERIES = 32, /* as many as a view mask has bits */
    POOL_QUERIES = 32 * BLOCK_QUERIES,
};

static void add_query_pool(Device *device)
{
    KEEP_ERRNO;
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = POOL_QUERIES};
    VkQueryPool pool;
    if (NEXT_OF(device)->vkCreateQueryPool(device->handle, &info, NULL, &pool) != VK_SUCCESS)
        return;
    HOLD(&device->lock);
    if (!VECTOR_ADD(VkQueryPool, &device->query_pools, pool)) {
        NEXT_OF(device)->vkDestroyQueryPool(device->handle, pool, NULL);
        return;
    }
    for (uint32_t end = POOL_QUERIES; end; end -= BLOCK_QUERIES)
        VECTOR_ADD(Queries, &device->free_query_blocks, pool, end - BLOCK_QUERIES, BLOCK_QUERIES);
}

void query_pools_destroy(Device *device)
{
    for (uint32_t i = 0; i < device->query_pools.count; i++)
        NEXT_OF(device)->vkDestroyQueryPool(device->handle,
                                            *VECTOR_AT(VkQueryPool, &device->query_pools, i), NULL);
    vector_clear(&device->query_pools);
    vector_clear(&device->free_query_blocks);
}

static bool take_block(Device *device, MarkList *list)
{
    HOLD(&device->lock);
    Vector *free_blocks = &device->free_query_blocks;
    Queries *block = free_blocks->count ? VECTOR_GROW(Queries, &list->blocks, 1) : NULL;
    if (block)
        list->unused = *block = *VECTOR_AT(Queries, free_blocks, --free_blocks->count);
    return block != NULL;
}

/* Blocks are freed in reverse, so that the next user gets adjacent queries in rising order. */
static void free_blocks(Device *device, MarkList *list)
{
    HOLD(&device->lock);
    while (list->blocks.count) {
        const Queries *block = VECTOR_AT(Queries, &list->blocks, --list->blocks.count);
        VECTOR_ADD(Queries, &device->free_query_blocks, block->pool, block->first, block->count);
    }
}

MarkList *marks_new(void)
{
    MarkList *list = HEAP_NEW(MarkList);
    if (list)
        list->references = 1;
    return list;
}

void marks_reset(Device *device, MarkList *list)
{
    while (list->parts.count)
        marks_release(device, *VECTOR_AT(MarkList *, &list->parts, --list->parts.count));
    if (list->blocks.count)
        free_blocks(device, list);
    list->marks.count = list->stamps.count = list->texts.count = list->first_waiting = 0;
    list->unused = (Queries){0};
    list->is_incomplete = false;
}

void marks_release(Device *device, MarkList *list)
{
    if (!list || --list->references)
        return;
    marks_reset(device, list);
    vector_clear(&list->marks);
    vector_clear(&list->stamps);
    vector_clear(&list->texts);
    vector_clear(&list->blocks);
    vector_clear(&list->parts);
    HEAP_FREE(list);
}

void marks_add(MarkList *list, Mark mark, const char *text)
{
    mark.text = texts_add(&list->texts, text);
    mark.stamp = NO_STAMP;
    Mark *added = VECTOR_GROW(Mark, &list->marks, 1);
    if (added)
        *added = mark;
    else
        list->is_incomplete = true;
}

uint32_t marks_new_stamp(Device *device, MarkList *list, uint32_t width)
{
    if (list->unused.count < width && !take_block(device, list)) {
        add_query_pool(device);
        if (!take_block(device, list))
            return NO_STAMP;
    }
    if (!VECTOR_ADD(Queries, &list->stamps, list->unused.pool, list->unused.first, width))
        return NO_STAMP;
    list->unused.first += width;
    list->unused.count -= width;
    return list->stamps.count - 1;
}

void marks_assign_stamp(MarkList *list, uint32_t stamp)
{
    while (marks_are_waiting(list))
        VECTOR_AT(Mark, &list->marks, list->first_waiting++)->stamp = stamp;
}

static bool append_items(Vector *vector, const Vector *more, size_t item_size)
{
    void *copy = vector_grow(vector, item_size, more->count);
    if (copy)
        arch_copy(copy, more->items, more->count * item_size);
    return copy != NULL;
}

void marks_append(MarkList *list, MarkList *part)
{
    list->is_incomplete |= part->is_incomplete;
    if (!part->marks.count && !part->stamps.count)
        return;
    uint32_t first_mark = list->marks.count, first_stamp = list->stamps.count;
    uint32_t first_text = list->texts.count;
    bool is_held = VECTOR_ADD(MarkList *, &list->parts, part);
    part->references += is_held;
    if (!is_held || !append_items(&list->stamps, &part->stamps, sizeof(Queries)) ||
        !append_items(&list->texts, &part->texts, sizeof(char)) ||
        !append_items(&list->marks, &part->marks, sizeof(Mark))) {
        list->is_incomplete = true;
        return;
    }
    for (uint32_t i = first_mark; i < list->marks.count; i++) {
        Mark *mark = VECTOR_AT(Mark, &list->marks, i);
        mark->text += mark->text == NO_TEXT ? 0 : first_text;
        mark->stamp += mark->stamp == NO_STAMP ? 0 : first_stamp;
    }
    list->first_waiting = first_mark + part->first_waiting;
}

/* A bottom-of-pipe timestamp is written when all earlier work is done, and stalls nothing. */
void marks_write_stamp(const Device *device, VkCommandBuffer buffer, const MarkList *list,
                       uint32_t stamp)
{
    KEEP_ERRNO;
    const Queries *queries = VECTOR_AT(Queries, &list->stamps, stamp);
    NEXT_OF(device)->vkCmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                         queries->pool, queries->first);
}

StampRun marks_run(const MarkList *list, uint32_t first)
{
    const Queries *stamps = VECTOR_AT(Queries, &list->stamps, first);
    StampRun run = {stamps[0], 1};
    for (; first + run.stamp_count < list->stamps.count; run.stamp_count++) {
        const Queries *next = &stamps[run.stamp_count];
        if (next->pool != run.queries.pool || next->first != run.queries.first + run.stamp_count)
            break;
        run.queries.count += next->count;
    }
    return run;
}
