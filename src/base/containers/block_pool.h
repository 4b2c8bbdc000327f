/*
 * Many blocks that are written once, never move, and are freed together. Small ones share bulk
 * blocks, so that they too can lie on disk. Any thread may add to it.
 */
#pragma once

#include "base/bulk.h"

typedef struct BlockPool BlockPool;

BlockPool *block_pool_new(void);
void block_pool_free(BlockPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlockPool, block_pool_free)

void *block_pool_copy(BlockPool *pool, const void *bytes, size_t size);
/* The same for the first `size` bytes of a bulk block, which it takes over. */
void *block_pool_take(BlockPool *pool, void *block, size_t size);
