/* What the index leaves in the file: an event's whole row, its stack, and the events tied to it. */
#pragma once

#include "analysis/table.h"
#include "analysis/timeline/lane.h"
#include "model/stacks/stacks.h"

/* Every column, in a table of one row. It has none for a state that no switch began. */
Table *event_row(Report *report, Place place, GError **error);

/* What a cell of that row means, or "", and the name that a number in it stands for, or NULL. */
const char *event_column_meaning(const TimedTable *table, const char *column);
const char *event_cell_label(Report *report, const TimedTable *table, const char *column,
                             Value cell);

/* Frames, innermost first. The caller frees the array but not the frames. */
GPtrArray *event_backtrace(Report *report, Place place, const Table *row);

typedef struct {
    Place cause, effect;
} Link;

/* At most `limit` Links: from a call to its GPU work, or to GPU work from its call. */
Array *event_links(Report *report, const GPtrArray *lanes, Place place, const Table *row,
                   guint limit);
