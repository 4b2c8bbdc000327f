#include "probe/osrt/mappings.h"

#include <semaphore.h>
#include <sys/shm.h>

enum {
    MAX_SHARED_MAPPINGS = 256,
    PAGE_BITS = 12,
    REMEMBERED_PAGES = 8,
};

/* No address has this bit. */
#define IS_SHARED (1ULL << 63)

typedef struct {
    _Atomic uintptr_t start; /* 0 if the entry is free */
    _Atomic uintptr_t end;   /* 0 until it is filled in */
    _Atomic uint64_t bias;   /* an address plus this is its identity */
} SharedMapping;

PROBE_TABLE static SharedMapping mappings[MAX_SHARED_MAPPINGS];
_Atomic uint32_t shared_mapping_count;
static _Atomic uint64_t change_count;

#define FOR_EACH_MAPPING(mapping) \
    for (SharedMapping *mapping = mappings, *last = mappings + shared_mapping_count; \
         mapping < last; mapping++)

void mapping_added(uintptr_t start, size_t size, uint64_t identity)
{
    for (uint32_t i = 0; i < MAX_SHARED_MAPPINGS; i++) {
        uintptr_t none = 0;
        if (mappings[i].start || !atomic_compare_exchange_strong(&mappings[i].start, &none, start))
            continue;
        mappings[i].bias = identity - start;
        mappings[i].end = start + size;
        for (uint32_t count = shared_mapping_count; count <= i;)
            atomic_compare_exchange_weak(&shared_mapping_count, &count, i + 1);
        return;
    }
}

void mapping_removed(uintptr_t start, size_t size)
{
    mappings_changed();
    FOR_EACH_MAPPING(mapping)
    {
        uintptr_t from = mapping->start, to = mapping->end;
        if (to <= start || from >= start + size)
            continue;
        uint64_t bias = mapping->bias;
        mapping->end = from < start ? start : 0;
        if (from >= start)
            mapping->start = 0;
        if (to > start + size)
            mapping_added(start + size, to - start - size, start + size + bias);
    }
}

void mapping_moved(uintptr_t from, size_t old_size, uintptr_t to, size_t size)
{
    uint64_t identity = identity_in_mappings(from);
    mapping_removed(from, old_size);
    mapping_removed(to, size);
    if (identity != from)
        mapping_added(to, size, identity);
}

void mapping_attached(uintptr_t start, int segment)
{
    struct shmid_ds state;
    if (system_call(SYS_shmctl, segment, IPC_STAT, &state) != 0)
        return;
    mapping_removed(start, state.shm_segsz);
    mapping_added(start, state.shm_segsz, key_of(SPACE_MEMORY, segment, 0));
}

void mappings_changed(void)
{
    atomic_store_explicit(&change_count, change_count + 1, memory_order_relaxed);
}

uint64_t identity_in_mappings(uintptr_t address)
{
    FOR_EACH_MAPPING(mapping)
    {
        if (address < mapping->end && address >= mapping->start)
            return (address + mapping->bias) | IS_SHARED;
    }
    return address;
}

/* Asking the kernel each time would double the cost of a datagram, so good pages are remembered. */
bool read_argument(void *to, uintptr_t from, size_t size)
{
    static _Thread_local struct {
        uintptr_t page;
        uint64_t change_count;
    } good[REMEMBERED_PAGES];
    uintptr_t page = from >> PAGE_BITS;
    uint64_t changes = change_count + 1;
    __typeof__(&good[0]) known = &good[page % REMEMBERED_PAGES];
    if (known->page == page && known->change_count == changes &&
        (from + size - 1) >> PAGE_BITS == page) {
        arch_copy(to, (const void *)from, size);
        return true;
    }
    if (weft_read_memory(to, (const void *)from, size) != size)
        return false;
    known->change_count = 0;
    known->page = page;
    known->change_count = changes;
    return true;
}

INTERPOSE(int, shmdt, (const void *start))
{
    FOR_EACH_MAPPING(mapping)
    {
        if (mapping->start == (uintptr_t)start)
            mapping_removed(mapping->start, mapping->end - mapping->start);
    }
    return NEXT(shmdt)(start);
}

/* glibc maps its file where no wrapper sees it. */
INTERPOSE(sem_t *, sem_open, (const char *name, int flags, long mode, long value))
{
    sem_t *semaphore = NEXT(sem_open)(name, flags, mode, value);
    if (semaphore == SEM_FAILED)
        return semaphore;
    while (*name == '/')
        name++;
    mapping_removed((uintptr_t)semaphore, sizeof *semaphore);
    mapping_added((uintptr_t)semaphore, sizeof *semaphore,
                  key_mix_bytes(SPACE_SEMAPHORE, name, text_length(name, SIZE_MAX)));
    return semaphore;
}

INTERPOSE(int, sem_close, (sem_t * semaphore))
{
    int result = NEXT(sem_close)(semaphore);
    /* It stays mapped if it was opened more than once. */
    char byte;
    if (result == 0 && !weft_read_memory(&byte, semaphore, 1))
        mapping_removed((uintptr_t)semaphore, sizeof *semaphore);
    return result;
}
