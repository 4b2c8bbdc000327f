/*
 * Writes samples. Those of one event, which measures CPU time if any does, go where a recording's
 * go. All whose period can vary, and those of the other events, go to WEFT_SAMPLE_VALUES.
 */
#pragma once

#include "import/perf/header.h"
#include "record/journal/journal.h"
#include "report/write/writer.h"

typedef struct SampleWriter SampleWriter;

SampleWriter *sample_writer_new(ReportWriter *writer, Journal *journal, const PerfHeader *header);
void sample_writer_free(SampleWriter *samples);

/* A `place.time` or `place.thread` that the event does not record is ignored. */
void sample_writer_add(SampleWriter *samples, const PerfEvent *event, JournalSample place,
                       guint64 period);

/* Returns the nanoseconds that a sample in the journal stands for, or 0. */
gint64 sample_writer_finish(SampleWriter *samples);
