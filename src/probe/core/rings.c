/* Handing out the arena's rings, which are mapped one by one and with no descriptor. */
#include <sys/mman.h>

#include "probe/core/core.h"

enum {
    RINGS_BETWEEN_DOORBELLS = 64,
};

static RingHeader *_Atomic mapped[MAX_RINGS];
static _Atomic uint32_t mapped_count;
static _Atomic uint32_t claimed_count;

void rings_reset(void)
{
    for (uint32_t i = 0; i < MAX_RINGS && mapped[i]; i++)
        mapped[i] = NULL;
    mapped[0] = (RingHeader *)((char *)arena + ring_offset(0));
    mapped_count = 1;
    claimed_count = 0;
}

/* mremap from size 0 makes a new mapping of a shared file, here from the previous ring's end. */
static bool map_next_ring(void)
{
    uint32_t index = mapped_count;
    if (index >= weft_config->ring_limit)
        return false;
    char *last_page = (char *)mapped[index - 1] + ring_bytes(index - 1) - WIRE_PAGE;
    size_t size = WIRE_PAGE + ring_bytes(index);
    char *start = mapped_address(system_call(SYS_mremap, last_page, 0, size, MREMAP_MAYMOVE));
    if (!start)
        return false;
    RingHeader *none = NULL;
    if (!atomic_compare_exchange_strong(&mapped[index], &none, (RingHeader *)(start + WIRE_PAGE)))
        system_call(SYS_munmap, start, size);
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

RingHeader *ring_claim(uint32_t *index)
{
    uint32_t tid = (uint32_t)system_call(SYS_gettid);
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
