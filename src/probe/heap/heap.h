/*
 * The heap probe stands in front of the program's allocator. A call that is not sampled costs one
 * subtraction or one look at a bitmap, and then jumps to the allocator without leaving a frame.
 */
#pragma once

#include "probe/source.h"
#include "wire/heap.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint64_t left;   /* bytes until the next call that needs a look; 0 in a new thread */
    uint64_t beyond; /* and from there to the next sample */
    uint64_t interval, random;
    uint64_t debt, debt_time; /* ticks spent on samples, beyond their share of the time */
    uint32_t epoch;           /* in which `random` was seeded */
    uint32_t record_count;
    bool takes_all_large;    /* then `left` is so small that none passes */
    uintptr_t last_recorded; /* inverted, so that a leak checker takes it for no pointer */
} HeapThread;

extern _Thread_local HeapThread heap_thread;

/* Each block counts one byte more than its size, so that empty ones are sampled too. */
PROBE_INLINE bool passes_unsampled(size_t size)
{
    uint64_t left = heap_thread.left;
    if (unlikely(size >= left))
        return false;
    heap_thread.left = left - size - 1;
    return true;
}

/* sampler.c. For a block that did not pass: whether it is sampled, and with what interval. */
bool sampler_takes(size_t size, uint64_t *interval);
/* After that. `start` is when the work on the block began, and `is_new` that its stack was. */
void sampler_plan_next(uint64_t start, bool was_taken, bool is_new);
/* While nothing is being recorded. */
void sampler_rest(void);

/* marks.c: a bit for each address at which a sampled block may start. */
enum {
    MARK_GRAIN_BITS = 3,
    MARK_REGION_BITS = 26,
    MARK_CHAINS = 4096,
};

typedef struct MarkRegion {
    uintptr_t number;
    struct MarkRegion *next;
    _Atomic uint64_t words[(1 << (MARK_REGION_BITS - MARK_GRAIN_BITS)) / 64];
} MarkRegion;

extern MarkRegion *_Atomic mark_regions[MARK_CHAINS];

PROBE_INLINE _Atomic uint64_t *mark_word(MarkRegion *region, uintptr_t address)
{
    return &region->words[address % (1 << MARK_REGION_BITS) >> MARK_GRAIN_BITS >> 6];
}

PROBE_INLINE bool may_be_marked(const void *block)
{
    uintptr_t address = (uintptr_t)block, number = address >> MARK_REGION_BITS;
    MarkRegion *region =
        atomic_load_explicit(&mark_regions[number % MARK_CHAINS], memory_order_acquire);
    if (unlikely(!region))
        return false;
    uint64_t word = atomic_load_explicit(mark_word(region, address), memory_order_relaxed);
    return unlikely(word >> (address >> MARK_GRAIN_BITS) % 64 & 1) ||
           unlikely(region->number != number);
}

/* False if memory is short. */
bool mark_set(const void *block);
/* Whether it was set. */
bool mark_clear(const void *block);

/* allocator.c. Finds the allocator, unless that has been done. */
void allocator_find(void);
/* Whether that code is the allocator's own, where the allocator is not libc. */
bool allocator_holds(uintptr_t address);

/* extras.c. Decides which of its functions are to be wrapped, and withdraws the rest. */
void extras_choose(void);

/* records.c. `before` is the thread's record_count from before the allocator was called. */
void note_allocation(void *block, size_t size, const Caller *caller, uint32_t before);
void note_release(void *block);
/* For realloc, which may fail: the first unmarks the block and returns the time, or 0. */
uint64_t begin_release(void *block);
void end_release(void *block, uint64_t time, bool has_happened);
/* Writes a record of the three kinds that have a stack. Returns whether the stack was sent. */
bool write_allocation(Writer *writer, HeapAllocateRecord record, const Caller *caller);
/* The time, or 0 if nothing is being recorded or it is too early to ask. */
uint64_t heap_begin(void);

enum {
    /* glibc maps a block of this size for itself, until it has seen one freed. */
    LARGE_BLOCK_BYTES = 128 << 10,
};

/* An estimate from a few parts of the range. */
uint64_t resident_bytes(uintptr_t address, size_t size);

/* walk.c. Returns how many frames lead to the root, or 0 if the recorder must unwind a copy. */
uint32_t walk_stack(CallSite site, uint64_t *frames, uint64_t *hash);

/* frame_rule.c */
typedef enum {
    FRAME_UNKNOWN, /* or beyond what this can say */
    FRAME_ROOT,
    FRAME_FROM_SP,
    FRAME_FROM_FP,
} FrameKind;

/* How to get from a call to its caller's. Offsets are in words. */
typedef struct {
    _Alignas(8) uint16_t kind;
    uint16_t cfa_offset;    /* from the register that `kind` names */
    uint16_t return_offset; /* these two are below the CFA */
    uint16_t fp_offset;     /* 0 if the frame leaves that register alone */
} FrameRule;

/* Reads it from a loaded .eh_frame_hdr. */
FrameRule frame_rule_find(const uint8_t *table, uintptr_t return_address);

#pragma GCC visibility pop
