/* Writes the fields of tracepoints' samples to GENERIC_EVENTS, as `weft profile --ftrace` does. */
#pragma once

#include "import/perf/reader.h"
#include "report/write/writer.h"

typedef struct TracepointWriter TracepointWriter;

TracepointWriter *tracepoint_writer_new(ReportWriter *writer, const PerfHeader *header);
void tracepoint_writer_free(TracepointWriter *tracepoints);

typedef struct {
    const char *name; /* NULL if the file has no usable format for it */
    const char *fields;
} TracepointHit;

/* `thread` is a globalTid. The result is valid until the next call. */
TracepointHit tracepoint_writer_add(TracepointWriter *tracepoints, const RecordOrigin *origin,
                                    Cursor raw, gint64 thread, gint64 time);

/* 0 if it has no such field. */
gint64 tracepoint_number(TracepointHit hit, const char *field);
