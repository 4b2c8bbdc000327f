/* Handing out the arena's rings, which are mapped as they are needed and with no descriptor. */
#include <sys/mman.h>

#include "probe/core/core.h"

enum {
    RINGS_BETWEEN_DOORBELLS = 64,
    /* Each mapping stalls the other threads, and counts towards vm.max_map_count. */
    SMALL_RINGS_IN_MAPPING = 16,
    /* With less than this, only the start of a large ring is mapped and used. */
    ROOMY_ALLOWANCE = 4 * LARGE_RING_COUNT * LARGE_RING_BYTES,
};

/* A ring's address, plus how many more rings the same mapping holds after it. */
typedef uintptr_t RingPlace;

/* Most processes have one thread, and never touch the table. */
static _Atomic RingPlace first_place;
PROBE_TABLE static _Atomic RingPlace later_places[MAX_RINGS];
static _Atomic uint32_t mapped_count;
static _Atomic uint32_t claimed_count;
static bool maps_small_rings;

static RingPlace place_of(uint32_t index)
{
    return index ? later_places[index] : first_place;
}

static RingHeader *ring_at(uint32_t index)
{
    return (RingHeader *)(place_of(index) & -(RingPlace)SMALL_RINGS_IN_MAPPING);
}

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
    for (uint32_t i = 1; first_place && i <= mapped_count && i < MAX_RINGS; i++) {
        if (later_places[i])
            later_places[i] = 0;
    }
    first_place = (RingPlace)(start + ring_offset(0));
    mapped_count = 1;
    claimed_count = 0;
    return (ArenaHeader *)start;
}

/* mremap from size 0 makes a new mapping of a shared file, here from the previous ring's end. */
static bool map_rings_from(uint32_t index)
{
    bool is_unlimited = mapping_allowance == UINT64_MAX;
    uint32_t count = index >= LARGE_RING_COUNT && is_unlimited ? SMALL_RINGS_IN_MAPPING : 1;
    size_t size = (size_t)count * bytes_mapped_of(index);
    if (!memory_reserve(size))
        return false;
    size_t last_page = bytes_mapped_of(index - 1) - WIRE_PAGE;
    size_t skipped = ring_bytes(index - 1) - last_page;
    char *start = memory_adopt(system_call(SYS_mremap, (char *)ring_at(index - 1) + last_page, 0,
                                           skipped + size, MREMAP_MAYMOVE),
                               size);
    if (!start)
        return false;
    if (is_unlimited)
        mapped_bytes += skipped;
    else
        system_call(SYS_munmap, start, skipped);
    if (!atomic_compare_exchange_strong(&later_places[index], &(RingPlace){0},
                                        (RingPlace)(start + skipped) + count - 1))
        weft_unmap_memory(start + skipped, size);
    return true;
}

static bool map_next_ring(void)
{
    uint32_t index = mapped_count;
    if (index >= weft_config->ring_limit)
        return false;
    RingPlace previous = place_of(index - 1);
    if (previous % SMALL_RINGS_IN_MAPPING)
        later_places[index] = previous + SMALL_RING_BYTES - 1;
    else if (!map_rings_from(index))
        return false;
    atomic_compare_exchange_strong(&mapped_count, &index, index + 1);
    return true;
}

static bool take(uint32_t index, uint32_t tid)
{
    uint32_t nobody = 0;
    return !ring_at(index)->owner &&
           atomic_compare_exchange_strong(&ring_at(index)->owner, &nobody, tid);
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
            return ring_at(*index);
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
    return ring_at(*index);
}

RingHeader *ring_claim(uint32_t tid, uint32_t *bytes)
{
    uint32_t index = 0;
    RingHeader *ring = claim(tid, &index);
    *bytes = bytes_mapped_of(index);
    return ring;
}
