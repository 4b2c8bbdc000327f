/* The anonymous memory that a program maps for itself. Each mapping is recorded, as they are few.
 */
#include <stdarg.h>
#include <sys/mman.h>

#include "probe/heap/heap.h"

enum {
    /* A mapping of this size with no memory reserved for it is a claim to addresses. */
    LEAST_RESERVATION = 1 << 30,
};

static _Atomic bool has_mappings;

static bool is_allocators(uintptr_t caller)
{
    allocator_find();
    return allocator_holds(caller);
}

static void write_mapping(uint8_t what, void *address, size_t size, const Caller *caller)
{
    uint64_t time = heap_begin();
    Writer *writer = time ? writer_enter() : NULL;
    if (!writer)
        return;
    has_mappings = true;
    RecordHeader header = record_header(RECORD_API + API_HEAP, what, 0, 0, time);
    write_allocation(writer, (HeapAllocateRecord){header, (uintptr_t)address, size}, caller);
    writer_leave(writer);
}

static bool is_memory(size_t size, int protection, int flags)
{
    return flags & MAP_ANONYMOUS && protection & PROT_WRITE &&
           !(flags & MAP_NORESERVE && size >= LEAST_RESERVATION);
}

INTERPOSE(void *, mmap,
          (void *wanted, size_t size, int protection, int flags, int fd, off_t offset))
{
    bool counts = is_memory(size, protection, flags), replaces = flags & MAP_FIXED && has_mappings;
    if ((!counts && !replaces) || is_allocators((uintptr_t)__builtin_return_address(0)))
        return NEXT(mmap)(wanted, size, protection, flags, fd, offset);
    void *address = NEXT(mmap)(wanted, size, protection, flags, fd, offset);
    if (address == MAP_FAILED)
        return address;
    uint64_t time = counts ? 0 : heap_begin();
    if (counts)
        write_mapping(HEAP_RECORD_MAP, address, size, ARCH_CALLER);
    else if (time)
        SOURCE_WRITE(HeapReleaseRecord, API_HEAP, HEAP_RECORD_UNMAP, 0, time, (uintptr_t)address,
                     size);
    return address;
}

/* With 64-bit offsets they are one function. */
PROBE_EXPORT __typeof__(interposed_mmap) interposed_mmap64 __asm__("mmap64")
    __attribute__((alias("mmap")));

INTERPOSE(int, munmap, (void *address, size_t size))
{
    bool matters = has_mappings && !is_allocators((uintptr_t)__builtin_return_address(0));
    uint64_t time = matters ? heap_begin() : 0;
    if (!time)
        return NEXT(munmap)(address, size);
    uint64_t faulted = size >= LARGE_BLOCK_BYTES ? resident_bytes((uintptr_t)address, size) : 0;
    int failure = NEXT(munmap)(address, size);
    if (!failure)
        SOURCE_WRITE(HeapReleaseRecord, API_HEAP, HEAP_RECORD_UNMAP, 0, time, (uintptr_t)address,
                     size, faulted);
    return failure;
}

INTERPOSE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = va_arg(rest, void *);
    va_end(rest);
    bool matters = has_mappings && !is_allocators((uintptr_t)__builtin_return_address(0));
    uint64_t time = matters ? heap_begin() : 0;
    void *address = NEXT(mremap)(old, old_size, size, flags, wanted);
    if (time && address != MAP_FAILED) {
        SOURCE_WRITE(HeapReleaseRecord, API_HEAP, HEAP_RECORD_MOVE_FROM, 0, time, (uintptr_t)old,
                     old_size);
        write_mapping(HEAP_RECORD_MOVE_TO, address, size, ARCH_CALLER);
    }
    return address;
}
