#include "symbols/code_segments.h"

#include <unistd.h>

enum {
    SMALLEST_PAGE = 4096,
};

Array *code_segments_new(Elf *elf)
{
    Array *segments = array_new(sizeof(CodeSegment));
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        /* A file that is aligned for smaller pages than ours comes from another machine. */
        guint64 page = CLAMP(header.p_align, SMALLEST_PAGE, (guint64)getpagesize());
        guint64 before = header.p_vaddr % page;
        CodeSegment segment = {header.p_offset - before, header.p_vaddr - before,
                               (before + header.p_memsz + page - 1) / page * page};
        if (header.p_type == PT_LOAD && header.p_flags & PF_X)
            array_add(segments, segment);
    }
    return segments;
}

static const CodeSegment *find(const Array *segments, guint64 place, gboolean is_address)
{
    for (guint i = 0; i < segments->len; i++) {
        const CodeSegment *segment = &array_index(segments, CodeSegment, i);
        if (place - (is_address ? segment->address : segment->offset) < segment->size)
            return segment;
    }
    return NULL;
}

const CodeSegment *code_segments_at_offset(const Array *segments, guint64 offset)
{
    return find(segments, offset, FALSE);
}

const CodeSegment *code_segments_at_address(const Array *segments, guint64 address)
{
    return find(segments, address, TRUE);
}
