/* The malloc family, and the library that really provides it. */
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "probe/heap/heap.h"

static void find_and_free(void *block);

/* A thread's first allocation takes the slow way, which fills these in. */
static struct {
    _Alignas(64) void *(*malloc)(size_t); /* no line that is written to may hold these */
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
} next = {.free = find_and_free};

static uintptr_t code_start, code_end;

/* A library's code lies before its dynamic section. */
static const struct link_map *library_with(const void *code)
{
    const struct link_map *library = _r_debug.r_map, *nearest = NULL;
    for (; library; library = library->l_next) {
        if ((const void *)library->l_ld > code && (!nearest || library->l_ld < nearest->l_ld))
            nearest = library;
    }
    return nearest;
}

void allocator_find(void)
{
    static _Atomic bool is_found;
    if (likely(atomic_load_explicit(&is_found, memory_order_acquire)))
        return;
#define FIND(name) next.name = weft_next_symbol(#name, &next)
    FIND(malloc), FIND(free), FIND(calloc), FIND(realloc), FIND(posix_memalign);
    FIND(aligned_alloc), FIND(memalign), FIND(valloc), FIND(pvalloc);
    const struct link_map *library = library_with(next.malloc);
    if (library && library != library_with(weft_next_symbol("gnu_get_libc_version", &next))) {
        code_start = library->l_addr;
        code_end = (uintptr_t)library->l_ld;
    }
    extras_choose();
    is_found = true;
}

bool allocator_holds(uintptr_t address)
{
    return address >= code_start && address < code_end;
}

static void find_and_free(void *block)
{
    allocator_find();
    next.free(block);
}

/* The slow way is a function of its own, so that the quick one needs no frame. */
#define WRAP_ALLOCATION(name, parameters, arguments, bytes) \
    static __attribute__((noinline)) void *name##_slowly parameters \
    { \
        allocator_find(); \
        uint32_t before = heap_thread.record_count; \
        void *block = next.name arguments; \
        note_allocation(block, bytes, ARCH_CALLER, before); \
        return block; \
    } \
    INTERPOSE(void *, name, parameters) \
    { \
        return passes_unsampled(bytes) ? next.name arguments : name##_slowly arguments; \
    }

WRAP_ALLOCATION(malloc, (size_t size), (size), size)
WRAP_ALLOCATION(calloc, (size_t count, size_t size), (count, size), (count * size))
WRAP_ALLOCATION(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATION(memalign, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATION(valloc, (size_t size), (size), size)
WRAP_ALLOCATION(pvalloc, (size_t size), (size), size)

static __attribute__((noinline)) int posix_memalign_slowly(void **block, size_t alignment,
                                                           size_t size)
{
    allocator_find();
    uint32_t before = heap_thread.record_count;
    int failure = next.posix_memalign(block, alignment, size);
    note_allocation(failure ? NULL : *block, size, ARCH_CALLER, before);
    return failure;
}

INTERPOSE(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    return passes_unsampled(size) ? next.posix_memalign(block, alignment, size)
                                  : posix_memalign_slowly(block, alignment, size);
}

static __attribute__((noinline)) void free_slowly(void *block)
{
    note_release(block);
    next.free(block);
}

INTERPOSE(void, free, (void *block))
{
    if (unlikely(may_be_marked(block)))
        free_slowly(block);
    else
        next.free(block);
}

static __attribute__((noinline)) void *realloc_slowly(void *old, size_t size)
{
    allocator_find();
    uint32_t before = heap_thread.record_count;
    uint64_t time = begin_release(old);
    void *block = next.realloc(old, size);
    end_release(old, time, block || !size);
    if (!passes_unsampled(size))
        note_allocation(block, size, ARCH_CALLER, before);
    return block;
}

INTERPOSE(void *, realloc, (void *old, size_t size))
{
    return !may_be_marked(old) && passes_unsampled(size) ? next.realloc(old, size)
                                                         : realloc_slowly(old, size);
}

__attribute__((constructor)) static void check_order(void)
{
    allocator_find();
    bool is_first = library_with(weft_next_symbol("malloc", NULL)) == library_with(check_order);
    uint64_t time = is_first ? 0 : heap_begin();
    if (time)
        SOURCE_WRITE(HeapSignRecord, API_HEAP, HEAP_RECORD_OWN_MALLOC, 0, time);
}
