/* Which threads and processes were recorded, when, and who started them. */
#pragma once

#include "report/read/reader.h"

typedef struct {
    gint64 thread; /* or a globalPid, where events have no thread */
    gint64 start, end;
    gboolean is_from_events; /* the file has no lives, so this is its first and last event */
} ThreadLife;

/* Every ThreadLife, in order of id. An export names all of the host's, but these have events. */
const Array *report_thread_lives(Report *report);

/* The globalPid of the process that started that of `global_id`, or 0. It never leads in a ring. */
gint64 report_parent_process(Report *report, gint64 global_id);
