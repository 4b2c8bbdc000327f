/* The sampled blocks that a process holds, by address. It is in the path of every event. */
#pragma once

#include <glib.h>

typedef struct {
    guint64 address; /* 0 in a free slot */
    gint64 time;
    gint64 bytes; /* these two are what it stands for */
    float count;
    guint32 site;
} HeapBlock;

/* All zeros is an empty table. */
typedef struct {
    HeapBlock *slots;
    size_t slot_count, count;
} HeapBlocks;

void heap_blocks_clear(HeapBlocks *blocks);
/* These pointers last until the table is changed. */
HeapBlock *heap_blocks_find(const HeapBlocks *blocks, guint64 address);
/* Its address is neither 0 nor in the table. */
void heap_blocks_add(HeapBlocks *blocks, HeapBlock block);
void heap_blocks_remove(HeapBlocks *blocks, HeapBlock *block);
