/* The executable segments of an ELF file, in whole pages, as the kernel maps them. */
#pragma once

#include "base/containers/array.h"
#include <gelf.h>

typedef struct {
    guint64 offset;
    guint64 address;
    guint64 size;
} CodeSegment;

/* CodeSegments, in the file's order. `elf` may be NULL. */
Array *code_segments_new(Elf *elf);
/* NULL if none holds it. */
const CodeSegment *code_segments_at_offset(const Array *segments, guint64 offset);
const CodeSegment *code_segments_at_address(const Array *segments, guint64 address);
