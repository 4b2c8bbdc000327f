/* Linear probing, since GHashTable would need an allocation for each block. */
#include "record/sources/apis/heap/blocks.h"

#include "base/containers/key_set.h"

enum {
    FEWEST_SLOTS = 256,
};

void heap_blocks_clear(HeapBlocks *blocks)
{
    g_free(blocks->slots);
    *blocks = (HeapBlocks){0};
}

static size_t home_of(const HeapBlocks *blocks, guint64 address)
{
    return key_hash(KEY_OF((gint64)address)) & (blocks->slot_count - 1);
}

/* The one with that address, or else the free one where it belongs. */
static HeapBlock *slot_of(const HeapBlocks *blocks, guint64 address)
{
    size_t slot = home_of(blocks, address);
    while (blocks->slots[slot].address && blocks->slots[slot].address != address)
        slot = (slot + 1) & (blocks->slot_count - 1);
    return &blocks->slots[slot];
}

HeapBlock *heap_blocks_find(const HeapBlocks *blocks, guint64 address)
{
    HeapBlock *slot = blocks->count ? slot_of(blocks, address) : NULL;
    return slot && slot->address ? slot : NULL;
}

static void resize(HeapBlocks *blocks, size_t slot_count)
{
    HeapBlocks old = *blocks;
    *blocks = (HeapBlocks){g_new0(HeapBlock, slot_count), slot_count, old.count};
    for (size_t i = 0; i < old.slot_count; i++) {
        if (old.slots[i].address)
            *slot_of(blocks, old.slots[i].address) = old.slots[i];
    }
    g_free(old.slots);
}

void heap_blocks_add(HeapBlocks *blocks, HeapBlock block)
{
    if (3 * ++blocks->count > 2 * blocks->slot_count)
        resize(blocks, MAX(2 * blocks->slot_count, FEWEST_SLOTS));
    *slot_of(blocks, block.address) = block;
}

void heap_blocks_remove(HeapBlocks *blocks, HeapBlock *block)
{
    size_t mask = blocks->slot_count - 1, hole = (size_t)(block - blocks->slots);
    /* Each of those that follow moves into the hole, unless its home lies after that. */
    for (size_t next = (hole + 1) & mask; blocks->slots[next].address; next = (next + 1) & mask) {
        size_t home = home_of(blocks, blocks->slots[next].address);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[next];
            hole = next;
        }
    }
    blocks->slots[hole].address = 0;
    if (16 * --blocks->count < blocks->slot_count && blocks->slot_count > FEWEST_SLOTS)
        resize(blocks, blocks->slot_count / 2);
}
