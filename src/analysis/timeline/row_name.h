/* What a timed row is called, in the viewer and in exported traces. */
#pragma once

#include "model/events/timed_tables.h"
#include "report/enums.h"
#include "report/scan.h"

/* The values are those of the table's columns of the same names. The result lasts. */
const char *timed_row_name(Report *report, const TimedTable *table, const ScanValue *text,
                           const ScanValue *text_id, const ScanValue *name_id);

/* Whether a row is one of the table's `rows`. */
static inline gboolean timed_row_is_taken(const TimedTable *table, gint64 event_class,
                                          const ScanValue *text_id)
{
    switch (table->rows) {
    case ROWS_ALL:
        return TRUE;
    case ROWS_WITHOUT_TEXT:
    case ROWS_WITH_TEXT:
        return scan_is_null(text_id) == (table->rows == ROWS_WITHOUT_TEXT);
    default:
        return (event_class == KHR_DEBUG_GPU_RANGE) == (table->rows == ROWS_OF_GPU_GROUPS);
    }
}

/* A row of OpenGL's groups without an end is a message. Any other was left open. */
static inline gboolean timed_row_lasts_without_end(const TimedTable *table)
{
    return table->rows != ROWS_OF_CPU_GROUPS && table->rows != ROWS_OF_GPU_GROUPS;
}

/* The title of a lane of a table with a `queue_class`. It is interned. */
const char *timed_queue_title(Report *report, const TimedTable *table, gint64 global_id,
                              const ScanValue *queue);
