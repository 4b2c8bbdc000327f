#include "base/containers/block_pool.h"

#include <string.h>

enum {
    ALIGNMENT = 8,
    FIRST_SHARED_BYTES = 16 << 10,
    MOST_SHARED_BYTES = 32 << 20,
    /* Each block on disk is a mapping, and a process may have only 65,530. */
    LEAST_UNSHARED_BYTES = 2 << 20,
};

struct BlockPool {
    GMutex lock;
    GPtrArray *blocks;
    char *shared;
    size_t size, used;
};

BlockPool *block_pool_new(void)
{
    BlockPool *pool = g_new0(BlockPool, 1);
    g_mutex_init(&pool->lock);
    pool->blocks = g_ptr_array_new_with_free_func(bulk_free);
    return pool;
}

void block_pool_free(BlockPool *pool)
{
    if (!pool)
        return;
    g_ptr_array_unref(pool->blocks);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

void *block_pool_copy(BlockPool *pool, const void *bytes, size_t size)
{
    if (!size)
        return NULL;
    size_t padded = size + -size % ALIGNMENT;
    g_mutex_lock(&pool->lock);
    if (pool->used + padded > pool->size) {
        pool->size = MAX(CLAMP(2 * pool->size, FIRST_SHARED_BYTES, MOST_SHARED_BYTES), padded);
        pool->shared = bulk_resize(NULL, pool->size);
        pool->used = 0;
        g_ptr_array_add(pool->blocks, pool->shared);
    }
    char *copy = pool->shared + pool->used;
    pool->used += padded;
    g_mutex_unlock(&pool->lock);
    return memcpy(copy, bytes, size);
}

void *block_pool_take(BlockPool *pool, void *block, size_t size)
{
    if (size < LEAST_UNSHARED_BYTES) {
        void *copy = block_pool_copy(pool, block, size);
        bulk_free(block);
        return copy;
    }
    block = bulk_resize(block, size);
    g_mutex_lock(&pool->lock);
    g_ptr_array_add(pool->blocks, block);
    g_mutex_unlock(&pool->lock);
    return block;
}
