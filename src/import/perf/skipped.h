/* Counts the records of a perf.data that add nothing to the report, and names them. */
#pragma once

#include "import/import.h"
#include "import/perf/reader.h"

/* All zeros is none. */
typedef struct {
    guint64 by_type[RECORD_TYPE_LIMIT];
    guint64 lost_records, lost_samples;
    guint64 damaged, first_damaged_offset;
    guint64 undescribed_tracepoints;
} Skipped;

void skipped_add(Skipped *skipped, const PerfDataRecord *record);
void skipped_add_damaged(Skipped *skipped, const PerfDataRecord *record);
void skipped_note(const Skipped *skipped, Import *import);
