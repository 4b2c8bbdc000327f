/* Writes the source lines of imported frames, and the digests by which their files are known again.
 */
#pragma once

#include "base/containers/key_set.h"
#include "import/import.h"
#include "symbols/source_lines.h"

/* Set `import`, and the rest to zeros. */
typedef struct {
    Import *import;
    KeySet files; /* the string ids of those that were met */
} FrameLines;

/* A file that was written after `code_time`, in seconds since 1970, may not be what was run. */
void frame_lines_write(FrameLines *lines, gint64 frame_id, InlineChain chain, gint64 code_time);
void frame_lines_clear(FrameLines *lines);
