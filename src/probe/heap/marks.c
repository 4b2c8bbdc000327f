#include <sys/mman.h>

#include "probe/heap/heap.h"

MarkRegion *_Atomic mark_regions[MARK_CHAINS];

static MarkRegion *find_in(MarkRegion *chain, uintptr_t number)
{
    while (chain && chain->number != number)
        chain = chain->next;
    return chain;
}

/* Regions are never taken away, and only their pages with a mark cost memory. */
static MarkRegion *find_or_add(uintptr_t number)
{
    MarkRegion *_Atomic *chain = &mark_regions[number % MARK_CHAINS];
    MarkRegion *first = *chain, *region, *fresh = NULL;
    while (!(region = find_in(first, number))) {
        fresh = fresh ?: weft_map_memory(sizeof *fresh);
        if (!fresh)
            return NULL;
        /* Neighbours merge into one mapping, which huge pages would make resident. */
        system_call(SYS_madvise, fresh, sizeof *fresh, MADV_NOHUGEPAGE);
        fresh->number = number;
        fresh->next = first;
        if (atomic_compare_exchange_strong(chain, &first, fresh))
            return fresh;
    }
    weft_unmap_memory(fresh, sizeof *fresh);
    return region;
}

static uint64_t bit_of(uintptr_t address)
{
    return 1ULL << (address >> MARK_GRAIN_BITS) % 64;
}

bool mark_set(const void *block)
{
    uintptr_t address = (uintptr_t)block;
    MarkRegion *region = find_or_add(address >> MARK_REGION_BITS);
    if (region)
        *mark_word(region, address) |= bit_of(address);
    return region != NULL;
}

bool mark_clear(const void *block)
{
    uintptr_t address = (uintptr_t)block, number = address >> MARK_REGION_BITS;
    MarkRegion *region = find_in(mark_regions[number % MARK_CHAINS], number);
    if (!region || !(*mark_word(region, address) & bit_of(address)))
        return false;
    *mark_word(region, address) &= ~bit_of(address);
    return true;
}
