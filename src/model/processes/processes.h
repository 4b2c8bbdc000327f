/* What a process ran. `global_id` is its globalPid, or the globalTid of any of its threads. */
#pragma once

#include "report/read/reader.h"

/* Its last command line, masked unless that was turned off. NULL if the file does not have it. */
const char *report_process_command(Report *report, gint64 global_id);
/*
 * What to call it for people, such as "cc1 slow.c": the label of its command, else its name, else
 * "process 123". Never NULL, and interned, so that equal labels are the same pointer.
 */
const char *report_process_label(Report *report, gint64 global_id);
/* The most memory that it had resident, in bytes, or 0 if that is not known. */
gint64 report_process_peak_rss(Report *report, gint64 global_id);
/* The rank in its environment, which its children inherit; or -1. See also report_rank. */
gint64 report_launch_rank(Report *report, gint64 global_id);
