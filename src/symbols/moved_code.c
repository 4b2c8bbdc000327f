#include "symbols/moved_code.h"

#include <sys/uio.h>
#include <unistd.h>

enum {
    COMPARED_BYTES = 256,
    COMPARED_PLACES = 8,
    HUGE_PAGE_BYTES = 2 << 20,
};

typedef enum {
    PLACE_EMPTY, /* unreadable, or not filled yet */
    PLACE_SAME,
    PLACE_DIFFERENT,
} Comparison;

static Comparison compare_at(const Mapping *old, guint32 pid, guint64 address)
{
    static const guint8 zeros[COMPARED_BYTES];
    guint8 in_memory[COMPARED_BYTES], in_file[COMPARED_BYTES] = {0};
    struct iovec local = {in_memory, COMPARED_BYTES}, remote = {(void *)address, COMPARED_BYTES};
    off_t offset = (off_t)(old->offset + (address - old->start));
    if (process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0) != COMPARED_BYTES ||
        memcmp(in_memory, zeros, COMPARED_BYTES) == 0 ||
        pread(old->module->fd, in_file, COMPARED_BYTES, offset) < 0)
        return PLACE_EMPTY;
    return memcmp(in_memory, in_file, COMPARED_BYTES) == 0 ? PLACE_SAME : PLACE_DIFFERENT;
}

/* The other thing that it may be is generated code where a library was, which seldom fits so well.
 */
static gboolean fits_like_a_copy(const Mapping *old, const Mapping *new)
{
    return !new->module &&new->start >= old->start &&new->end <= old->end &&
           (new->end - new->start >= (old->end - old->start) / 2 ||
            (new->start | new->end) % HUGE_PAGE_BYTES == 0);
}

static gboolean code_is_still_there(const Mapping *old, const Mapping *new, guint32 pid)
{
    if (!old->module || old->module->fd < 0)
        return FALSE;
    guint64 start = MAX(old->start, new->start), size = MIN(old->end, new->end) - start;
    guint counts[PLACE_DIFFERENT + 1] = {0};
    for (guint i = 0; i < COMPARED_PLACES; i++)
        counts[compare_at(old, pid, start + size / COMPARED_PLACES * i)]++;
    /* A breakpoint or a patch may have changed a place. */
    return counts[PLACE_EMPTY] == COMPARED_PLACES ? fits_like_a_copy(old, new)
                                                  : counts[PLACE_SAME] >= counts[PLACE_DIFFERENT];
}

void moved_code_map_around(AddressSpace **space, Mapping mapping, guint32 system_pid)
{
    g_autoptr(Array) replaced = address_space_overlaps(*space, mapping.start, mapping.end);
    for (guint i = 0; i < replaced->len; i++) {
        const Mapping *old = &array_index(replaced, Mapping, i);
        if (!code_is_still_there(old, &mapping, system_pid))
            continue;
        address_space_map(space,
                          &(Mapping){mapping.start, old->start, mapping.offset, mapping.module});
        mapping.offset += old->end - mapping.start;
        mapping.start = old->end;
    }
    address_space_map(space, &mapping);
}

void moved_code_map_hidden(AddressSpace **space, Module *module, guint64 base, guint64 address)
{
    const CodeSegment *code = code_segments_at_address(module->code, address - base);
    if (code)
        address_space_map(space, &(Mapping){base + code->address, base + code->address + code->size,
                                            code->offset, module});
}
