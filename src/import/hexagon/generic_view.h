/* The GENERIC_EVENT tables of an imported log: its types, and a view over WEFT_HEXAGON_EVENTS. */
#pragma once

#include "import/hexagon/parser.h"
#include "report/write/writer.h"

/* `counts` says how many events there were of each of `tag_count` tags. */
void write_generic_view(ReportWriter *writer, const Parser *parser, const guint64 *counts,
                        guint tag_count, gint64 khz);
