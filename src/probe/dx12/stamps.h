/*
 * Timestamps inside command lists. Each list ends by copying its own to memory that the CPU can
 * read, so no list, fence or submission is added. They live with the list's allocator, which
 * Direct3D lets a program reset or release only once the GPU is done with it.
 */
#pragma once

#include "probe/dx12/d3d12.h"
#include "probe/dx12/objects.h"
#include "probe/rendering/records.h"

enum {
    STORE_STAMPS = 4096,
};

/* One list, from Reset to Close. */
typedef struct {
    uint16_t first_stamp, stamp_count;
    uint16_t first_range, range_count;
    bool is_running;
} ListRecording;

typedef struct {
    SavedCall marker;
    uint16_t first_stamp, last_stamp;
} Range;

/* Never unmapped, so that a stale pointer only meets a later generation. */
typedef struct TimestampStore {
    struct TimestampStore *next;
    _Atomic bool in_use;
    _Atomic uint64_t generation;
    ID3D12Device *device;
    ID3D12QueryHeap *heap;
    ID3D12Resource *buffer;
    volatile uint64_t *times; /* 0 until the GPU has written them */
    uint32_t stamp_count, recording_count, range_count;
    ListRecording recordings[STORE_STAMPS / 2];
    Range ranges[STORE_STAMPS];
} TimestampStore;

/* NULL if lists of this type cannot be timed. */
TimestampStore *store_new(ID3D12CommandAllocator *allocator, D3D12_COMMAND_LIST_TYPE type);
void store_rewind(TimestampStore *store);
void store_free(TimestampStore *store);

bool store_has_room(const TimestampStore *store);
/* Records a timestamp in `list`, and returns its index. */
uint16_t store_stamp(TimestampStore *store, ID3D12GraphicsCommandList *list);
/* Records the last timestamp, and the copy. */
void store_finish(TimestampStore *store, ListRecording *recording, ID3D12GraphicsCommandList *list);
