/* What a timed row is called, in the viewer and in exported traces. */
#pragma once

#include "analysis/timeline/timed_tables.h"
#include "report/scan.h"

/* The values are those of the table's columns of the same names. The result lasts. */
const char *timed_row_name(Report *report, const TimedTable *table, const ScanValue *text,
                           const ScanValue *text_id, const ScanValue *name_id);
