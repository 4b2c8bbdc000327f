/* Writes a pprof profile's mappings, locations and stacks as the report's modules, frames and
 * stacks. */
#pragma once

#include "import/binaries.h"
#include "import/frame_lines.h"
#include "import/pprof/tables.h"
#include "report/write/stack_writer.h"

/* What the profiles of one import share. Set `writer.writer` and `lines.import`, and the rest to
 * zeros. */
typedef struct {
    StackWriter writer;
    FrameLines lines;
    gint64 module_count, frame_count;
    KeySet stacks;
} PprofStacks;

typedef struct Locations Locations;

Locations *locations_new(PprofStacks *stacks, const PprofTables *tables, Binaries *binaries);
void locations_free(Locations *locations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locations, locations_free)

/* The id in WEFT_STACKS, or 0 if the profile lacks one of its locations. */
gint64 locations_stack_of(Locations *locations, const Pprof__Sample *sample);
