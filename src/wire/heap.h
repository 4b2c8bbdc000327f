/* The records of the heap probe. */
#pragma once

#include "wire/apis.h"

/* For SessionConfig.heap_interval: each thread chooses its own, by what sampling costs it. */
#define HEAP_INTERVAL_AUTO UINT64_MAX
#define MAX_HEAP_INTERVAL (1ULL << 32)

enum {
    HEAP_RECORD_ALLOCATE = API_RECORD_FIRST_OWN, /* these three are HeapAllocateRecords */
    HEAP_RECORD_MAP,
    HEAP_RECORD_MOVE_TO, /* counts only if the thread's last MOVE_FROM was of a counted mapping */
    HEAP_RECORD_RELEASE, /* these three are HeapReleaseRecords */
    HEAP_RECORD_UNMAP,
    HEAP_RECORD_MOVE_FROM,
    HEAP_RECORD_EXIT,       /* HeapSignRecord */
    HEAP_RECORD_OWN_MALLOC, /* likewise: the program's malloc comes before the probe's */
};

/* Beside a slot of RingHeader.heap_stacks, these are the values of an allocation. */
enum {
    HEAP_STACK_COPIED = HEAP_STACK_SLOTS, /* a CallSite and the stack's bytes follow */
    HEAP_STACK_WALKED,                    /* for this once */
};

/*
 * A walked stack follows, unless it is the one that was last sent for the slot. That is the stack
 * pointer, and then a word for each frame, innermost first, as far as the root.
 */
typedef struct {
    RecordHeader header;
    uint64_t address;
    uint64_t size;
    uint64_t interval; /* it was taken with a chance of 1 - exp(-(size + 1) / interval); 0 for 1 */
} HeapAllocateRecord;

typedef struct {
    RecordHeader header; /* its time is from before the address could be used again */
    uint64_t address;
    uint64_t size;    /* of a mapping */
    uint64_t faulted; /* of a large block or mapping, the bytes paged in since it was allocated */
} HeapReleaseRecord;

typedef struct {
    RecordHeader header;
} HeapSignRecord;

enum {
    MAX_WALKED_FRAMES = 3072,
    /* A frame's word has its return address, and above that its size in words. */
    WALKED_ADDRESS_BITS = 48,
    MAX_WALKED_FRAME_BYTES = 8 * UINT16_MAX,
};

static inline uint64_t walked_address(uint64_t word)
{
    return word & ((1ULL << WALKED_ADDRESS_BITS) - 1);
}

static inline uint32_t walked_frame_bytes(uint64_t word)
{
    return 8 * (word >> WALKED_ADDRESS_BITS);
}
