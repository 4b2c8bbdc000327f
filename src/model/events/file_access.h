/* Calls on files and sockets, from the OSRT_FILE_ACCESS_ tables. */
#pragma once

#include "model/events/events.h"

/* Interned. NULL if the report has no such file. */
const char *report_file_path(Report *report, gint64 file_access_id);

/* One call, or several quick ones of one function on one file. */
typedef struct {
    const TimedEvent *event; /* its name is the function's */
    gint64 file;             /* for report_file_path */
    gint64 call_count, time_in_calls, bytes;
} FileCalls;

/* `flags` may add to what the events have. */
EventScan *file_calls_scan(Report *report, TimeWindow window, EventFlags flags);
/* Of a row for several calls, only the share that lies in `window` counts. FALSE at the end. */
gboolean file_calls_next(EventScan *scan, TimeWindow window, FileCalls *calls);
