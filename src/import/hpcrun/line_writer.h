/* Stores the source lines of the frames that the resolver writes to WEFT_FRAMES. */
#pragma once

#include "report/writer.h"
#include "symbols/source_lines.h"

typedef struct LineWriter LineWriter;

/* Borrows `remaps`, which are rules of path_remap.h for the paths of source files. */
LineWriter *line_writer_new(ReportWriter *writer, const char *const *remaps);
void line_writer_free(LineWriter *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineWriter, line_writer_free)

/* Looks up `address` in `module`, which may be NULL. */
void line_writer_add(LineWriter *lines, gint64 frame_id, SourceLines *module, guint64 address);
