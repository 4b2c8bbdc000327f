/* Handing out the arena's rings, which are mapped one by one and with no descriptor. */
#include <sys/mman.h>

#include "probe/core/core.h"

enum {
    RINGS_BETWEEN_DOORBELLS = 64,
    /* With less than this, only the start of a large ring is mapped and used. */
    ROOMY_ALLOWANCE = 4 * LARGE_RING_COUNT * LARGE_RING_BYTES,
};

static RingHeader *_Atomic mapped[MAX_RINGS];
static _Atomic uint32_t mapped_count;
static _Atomic uint32_t claimed_count;
static bool maps_small_rings;

static uint32_t bytes_mapped_of(uint32_t index)
{
    return maps_small_rings ? SMALL_RING_BYTES : ring_bytes(index);
}

/* A parent's rings stay mapped: the fork may have interrupted a write to one. */
ArenaHeader *rings_map_arena(int fd)
{
    maps_small_rings = mapping_allowance < ROOMY_ALLOWANCE;
    size_t size = ring_offset(0) + bytes_mapped_of(0);
    if (!memory_reserve(size))
        return NULL;
    char *start = memory_adopt(
        system_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd), size);
    if (!start)
        return NULL;
    for (uint32_t i = 0; i < MAX_RINGS && mapped[i]; i++)
        mapped[i] = NULL;
    mapped[0] = (RingHeader *)(start + ring_offset(0));
    mapped_count = 1;
    claimed_count = 0;
    return (ArenaHeader *)start;
}

/* mremap from size 0 makes a new mapping of a shared file, here from the previous ring's end. */
static bool map_next_ring(void)
{
    uint32_t index = mapped_count, size = bytes_mapped_of(index);
    if (index >= weft_config->ring_limit || !memory_reserve(size))
        return false;
    size_t last_page = bytes_mapped_of(index - 1) - WIRE_PAGE;
    size_t skipped = ring_bytes(index - 1) - last_page;
    char *start = memory_adopt(system_call(SYS_mremap, (char *)mapped[index - 1] + last_page, 0,
                                           skipped + size, MREMAP_MAYMOVE),
                               size);
    if (!start)
        return false;
    if (mapping_allowance != UINT64_MAX)
        system_call(SYS_munmap, start, skipped);
    else
        mapped_bytes += skipped;
    RingHeader *none = NULL;
    if (!atomic_compare_exchange_strong(&mapped[index], &none, (RingHeader *)(start + skipped)))
        weft_unmap_memory(start + skipped, size);
    atomic_compare_exchange_strong(&mapped_count, &index, index + 1);
    return true;
}

static bool take(uint32_t index, uint32_t tid)
{
    uint32_t nobody = 0;
    return !mapped[index]->owner &&
           atomic_compare_exchange_strong(&mapped[index]->owner, &nobody, tid);
}

static void publish_ring_count(uint32_t count)
{
    uint32_t published = arena->ring_count;
    while (published < count &&
           !atomic_compare_exchange_weak(&arena->ring_count, &published, count))
        ;
}

static RingHeader *claim(uint32_t tid, uint32_t *index)
{
    for (*index = 0; (int32_t)arena->free_ring_count > 0 && *index < claimed_count; ++*index) {
        if (take(*index, tid)) {
            arena->free_ring_count--;
            return mapped[*index];
        }
    }
    for (;;) {
        *index = claimed_count;
        if (*index >= mapped_count && !map_next_ring())
            return NULL;
        bool taken = take(*index, tid);
        uint32_t expected = *index;
        atomic_compare_exchange_strong(&claimed_count, &expected, *index + 1);
        if (taken)
            break;
    }
    publish_ring_count(*index + 1);
    if (*index % RINGS_BETWEEN_DOORBELLS == RINGS_BETWEEN_DOORBELLS - 1)
        ring_doorbell();
    return mapped[*index];
}

RingHeader *ring_claim(uint32_t tid, uint32_t *bytes)
{
    uint32_t index = 0;
    RingHeader *ring = claim(tid, &index);
    *bytes = bytes_mapped_of(index);
    return ring;
}
