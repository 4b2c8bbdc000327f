/*
 * The ranges that a thread holds back while the sources are off: see HeldRange. The caller has
 * entered the writer.
 */
#pragma once

#include "probe/probe.h"

/* Enough of a name to tell most others from it with one comparison. */
typedef struct {
    uint64_t first_word, mask;
} HeldName;

HeldName held_name_of(const char *text);

PROBE_INLINE bool held_name_may_be(const HeldRange *range, HeldName name)
{
    return (range->name[0] & name.mask) == name.first_word;
}

PROBE_INLINE uint32_t held_count(const Writer *writer)
{
    return atomic_load_explicit(&writer->ring->held_count, memory_order_relaxed);
}

void held_write_all(Writer *writer);

/* Comes before any NVTX record of a range, which must follow the ranges around it. */
PROBE_INLINE void held_release(Writer *writer)
{
    if (unlikely(writer->held_switch))
        held_write_all(writer);
}

/* Fills in the next place, for held_commit. It calls nothing, and is NULL where that will not do.
 */
PROBE_INLINE HeldRange *held_next(Writer *writer, uint32_t level, const char *name)
{
    const uint64_t ones = 0x0101010101010101;
    typedef uint64_t __attribute__((aligned(1), may_alias)) UnalignedWord;
    uint32_t count = held_count(writer);
    if (unlikely(count >= MAX_HELD_RANGES || writer->held_switch != probe_off_since()))
        return NULL;
    HeldRange *range = &writer->ring->held[count];
    range->level = level;
    range->has_details = false;
    /* Whole words may be read past the string's end only within its page. */
    for (size_t i = 0; i < HELD_NAME_WORDS && ((uintptr_t)name & 4095) + 8 * i <= 4096 - 8; i++) {
        uint64_t word = range->name[i] = ((const UnalignedWord *)name)[i];
        if ((word - ones) & ~word & ones << 7)
            return range;
    }
    return NULL;
}

PROBE_INLINE void held_commit(Writer *writer)
{
    atomic_store_explicit(&writer->ring->held_count, held_count(writer) + 1, memory_order_release);
}

/* Both are FALSE if the event must be written after all. */
bool held_push(Writer *writer, uint32_t level, const char *name, const NvtxDetails *details);

PROBE_INLINE bool held_pop(Writer *writer, uint32_t level, uint32_t domain)
{
    RingHeader *ring = writer->ring;
    uint32_t last = held_count(writer) - 1;
    if (unlikely(last >= MAX_HELD_RANGES || ring->held[last].level != level ||
                 (ring->held[last].has_details ? ring->held[last].details.domain : 0) != domain))
        return false;
    atomic_store_explicit(&ring->held_count, last, memory_order_relaxed);
    /* Only now: if the sources have come on, the recorder may have read the range already. */
    atomic_signal_fence(memory_order_seq_cst);
    if (likely(writer->held_switch == probe_off_since()))
        return true;
    atomic_store_explicit(&ring->held_count, last + 1, memory_order_relaxed);
    return false;
}
