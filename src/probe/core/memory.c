/* The memory that the probes map, kept within a small part of the program's limits. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "probe/core/core.h"

enum {
    /* The probes' own code and data. */
    LIBRARY_BYTES = 448 << 10,
};

_Atomic uint64_t mapped_bytes = LIBRARY_BYTES;
_Atomic uint64_t mapping_allowance = UINT64_MAX;
_Atomic bool locks_future_mappings;

bool memory_reserve(size_t size)
{
    if (atomic_fetch_add(&mapped_bytes, size) + size <= mapping_allowance)
        return true;
    mapped_bytes -= size;
    note_own_gap(GAP_MEMORY_SHORT);
    return false;
}

void *memory_adopt(long result, size_t size)
{
    if ((unsigned long)result > -4096UL) {
        mapped_bytes -= size;
        return NULL;
    }
    if (locks_future_mappings)
        system_call(SYS_munlock, result, size);
    return (void *)result;
}

void *weft_map_memory(size_t size)
{
    if (!memory_reserve(size))
        return NULL;
    return memory_adopt(system_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1),
                        size);
}

void weft_unmap_memory(void *memory, size_t size)
{
    if (memory && system_call(SYS_munmap, memory, size) == 0)
        mapped_bytes -= size;
}

static long read_by_kernel(void *to, const void *from, size_t size)
{
    /* A ring that was claimed in this epoch was claimed by this thread. */
    const Writer *writer = weft_thread.writers;
    bool knows_tid = writer->ring && writer->epoch == probe_epoch() && !weft_thread.sharing_tid;
    struct iovec local = {to, size}, remote = {(void *)from, size};
    return system_call(SYS_process_vm_readv, knows_tid ? writer->tid : system_call(SYS_gettid),
                       &local, 1, &remote, 1);
}

size_t weft_read_memory(void *to, const void *from, size_t size)
{
    long copied = read_by_kernel(to, from, size);
    return copied > 0 ? (size_t)copied : 0;
}

/* This call reads its argument before it finds that it has no such operation: that is -EINVAL. */
static long touch_by_kernel(uintptr_t page)
{
    return system_call(SYS_rt_sigprocmask, -1, page + 8, NULL, sizeof(uint64_t));
}

bool is_readable(ReadablePages *pages, const void *address)
{
    const unsigned room = sizeof pages->ends / sizeof *pages->ends;
    uintptr_t end = (uintptr_t)address | (SMALLEST_PAGE - 1);
    for (unsigned i = 0; i < room; i++) {
        if (pages->ends[i] == end)
            return true;
    }
    if (!address || (filters_allow(SYS_rt_sigprocmask, NULL) &&
                     touch_by_kernel(end + 1 - SMALLEST_PAGE) == -EFAULT))
        return false;
    pages->ends[pages->count++ % room] = end;
    return true;
}

bool text_is_readable(ReadablePages *pages, const char *text)
{
    while (is_readable(pages, text)) {
        size_t in_page = SMALLEST_PAGE - (uintptr_t)text % SMALLEST_PAGE;
        if (text_length(text, in_page) < in_page)
            return true;
        text += in_page;
    }
    return false;
}

size_t read_own_memory(void *to, const void *from, size_t size)
{
    long copied = read_by_kernel(to, from, size);
    if (copied != -EPERM && copied != -ENOSYS)
        return copied > 0 ? (size_t)copied : 0;
    uintptr_t start = (uintptr_t)from, page = start & -(uintptr_t)SMALLEST_PAGE;
    while (page < start + size && touch_by_kernel(page) == -EINVAL)
        page += SMALLEST_PAGE;
    size = page <= start ? 0 : page - start < size ? page - start : size;
    arch_copy(to, from, size);
    return size;
}
