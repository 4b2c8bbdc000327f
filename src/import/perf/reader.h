/* The records of a perf.data in order of time, from a file, a pipe or a `--threads` folder. */
#pragma once

#include "import/perf/record.h"
#include "import/source.h"

typedef struct {
    struct perf_event_header header;
    Cursor body;
    RecordOrigin origin;
    guint64 offset;
} PerfDataRecord;

typedef struct PerfReader PerfReader;

gboolean perf_data_recognises(Cursor head);

/* `source` must outlive it. */
PerfReader *perf_reader_new(Source *source, GError **error);
void perf_reader_free(PerfReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfReader, perf_reader_free)

/* A pipe's is filled as it is read. */
const PerfHeader *perf_reader_header(const PerfReader *reader);
/*
 * Valid until the next call, and NULL at the end. Of the records that the header takes, only
 * BUILD_ID comes out as well.
 */
const PerfDataRecord *perf_reader_next(PerfReader *reader);
/* After the last: why records are missing from the end, or NULL. */
const char *perf_reader_damage(const PerfReader *reader);
