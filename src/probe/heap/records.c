/* What happens to a sampled block: its mark, its stack and its records. */
#include <unistd.h>

#include "probe/heap/heap.h"

enum {
    LARGE_BLOCK_SLOT_BITS = 8,
    LOOKS_AT_A_BLOCK = 8,
    PAGES_IN_A_LOOK = 32,
};

/* A block that loses its slot, or races for it, only loses its count of faults. */
static struct LargeBlock {
    _Atomic uintptr_t inverted_address;
    _Atomic uint64_t size, resident;
} large_blocks[1 << LARGE_BLOCK_SLOT_BITS];

uint64_t heap_begin(void)
{
    /* The loader allocates before it has set up the thread's variables, and libc `environ`. */
    static _Atomic bool has_libc;
    if (unlikely(!atomic_load_explicit(&has_libc, memory_order_relaxed))) {
        if (!environ)
            return 0;
        has_libc = true;
    }
    uint64_t time = source_begin();
    if (!probe_epoch())
        sampler_rest();
    return time;
}

uint64_t resident_bytes(uintptr_t address, size_t size)
{
    size_t page = getpagesize(), pages = size / page, looked_at = 0, resident = 0;
    size_t stride =
        pages / LOOKS_AT_A_BLOCK > PAGES_IN_A_LOOK ? pages / LOOKS_AT_A_BLOCK : PAGES_IN_A_LOOK;
    for (size_t first = 0; first < pages; first += stride) {
        uint8_t flags[PAGES_IN_A_LOOK];
        size_t count = pages - first < PAGES_IN_A_LOOK ? pages - first : PAGES_IN_A_LOOK;
        if (system_call(SYS_mincore, (address & -page) + first * page, count * page, flags) != 0)
            return 0;
        for (size_t i = 0; i < count; i++)
            resident += flags[i] & 1; // NOLINT: the kernel has filled them in
        looked_at += count;
    }
    return looked_at ? pages * resident / looked_at * page : 0;
}

static struct LargeBlock *slot_of(const void *block)
{
    return &large_blocks[(uintptr_t)block * 0x9e3779b97f4a7c15ULL >> (64 - LARGE_BLOCK_SLOT_BITS)];
}

static void watch_faults(const void *block, size_t size)
{
    struct LargeBlock *slot = slot_of(block);
    slot->size = size;
    slot->resident = resident_bytes((uintptr_t)block, size);
    slot->inverted_address = ~(uintptr_t)block;
}

static struct LargeBlock *stop_watching_faults(const void *block)
{
    struct LargeBlock *slot = slot_of(block);
    if (likely(slot->inverted_address != ~(uintptr_t)block))
        return NULL;
    slot->inverted_address = 0;
    return slot;
}

/* Returns how many bytes follow the record, which has room for any stack, or -1. */
static int32_t add_walked_stack(Writer *writer, HeapAllocateRecord *record, CallSite site)
{
    uint64_t *words = (uint64_t *)(record + 1), hash = writer->name_generation;
    uint32_t count = walk_stack(site, words + 1, &hash);
    if (!count)
        return -1;
    words[0] = site.sp;
    record->header.value = HEAP_STACK_WALKED;
    /* The same C frames run any Python. */
    if (!weft_thread.python_state) {
        uint64_t *sent = &writer->ring->heap_stacks[hash % HEAP_STACK_SLOTS];
        record->header.value = hash % HEAP_STACK_SLOTS;
        if (*sent == hash)
            return 0;
        *sent = hash;
    }
    return (int32_t)((count + 1) * sizeof *words);
}

bool write_allocation(Writer *writer, HeapAllocateRecord record, const Caller *caller)
{
    CallSite site = call_site(NULL, caller);
    write_python_stack(writer, site.sp);
    HeapAllocateRecord *stored =
        writer_reserve(writer, sizeof record + (1 + MAX_WALKED_FRAMES) * sizeof(uint64_t));
    if (!stored)
        return false;
    *stored = record;
    int32_t added = add_walked_stack(writer, stored, site);
    if (added >= 0) {
        stored->header.words = (sizeof record + added) / 8;
        writer_commit(writer, sizeof record + added);
    } else {
        record.header.value = HEAP_STACK_COPIED;
        source_write_with_stack(writer, &record.header, sizeof record, site);
    }
    return added != 0;
}

void note_allocation(void *block, size_t size, const Caller *caller, uint32_t before)
{
    HeapThread *thread = &heap_thread;
    /* An allocator may build one of its functions on another, which it calls or jumps to. */
    bool is_recorded = thread->record_count != before && thread->last_recorded == ~(uintptr_t)block;
    uint64_t time =
        !block || is_recorded || allocator_holds(caller->return_address) ? 0 : heap_begin();
    if (!time)
        return;
    uint64_t interval;
    Writer *writer = sampler_takes(size, &interval) && mark_set(block) ? writer_enter() : NULL;
    bool is_new = false;
    if (writer) {
        RecordHeader header =
            record_header(RECORD_API + API_HEAP, HEAP_RECORD_ALLOCATE, 0, 0, time);
        is_new = write_allocation(
            writer, (HeapAllocateRecord){header, (uintptr_t)block, size, interval}, caller);
        writer_leave(writer);
        if (size >= LARGE_BLOCK_BYTES)
            watch_faults(block, size);
        thread->record_count++;
        thread->last_recorded = ~(uintptr_t)block;
    }
    sampler_plan_next(time, writer != NULL, is_new);
}

void note_release(void *block)
{
    uint64_t time = mark_clear(block) ? heap_begin() : 0;
    if (!time)
        return;
    const struct LargeBlock *large = stop_watching_faults(block);
    uint64_t before = large ? large->resident : 0;
    uint64_t now =
        large && before < large->size / 2 ? resident_bytes((uintptr_t)block, large->size) : 0;
    SOURCE_WRITE(HeapReleaseRecord, API_HEAP, HEAP_RECORD_RELEASE, 0, time, (uintptr_t)block, 0,
                 now > before ? now - before : 0);
}

uint64_t begin_release(void *block)
{
    if (!mark_clear(block))
        return 0;
    stop_watching_faults(block);
    return heap_begin();
}

void end_release(void *block, uint64_t time, bool has_happened)
{
    if (time && has_happened)
        SOURCE_WRITE(HeapReleaseRecord, API_HEAP, HEAP_RECORD_RELEASE, 0, time, (uintptr_t)block);
    else if (time)
        mark_set(block);
}

/* Only a process that gets here has had its chance to free what it holds. */
__attribute__((destructor)) static void note_exit(void)
{
    uint64_t time = heap_begin();
    if (time)
        SOURCE_WRITE(HeapSignRecord, API_HEAP, HEAP_RECORD_EXIT, 0, time);
}

void *before_heap_exit(void)
{
    note_exit();
    return NEXT_ADDRESS(_exit);
}
ARCH_DEFINE_FORWARDER(_exit, before_heap_exit)
ARCH_DEFINE_FORWARDER(_Exit, before_heap_exit)
