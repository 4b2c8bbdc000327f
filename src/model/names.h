/* The names of threads, processes, NVTX domains, GPUs and types. NULL if the file has none. */
#pragma once

#include "report/read/reader.h"

/* The name that the program gave through NVTX, else the system's. */
const char *report_thread_name(Report *report, gint64 global_tid);
/* The one in ThreadNames, which is known without reading an export's NVTX_EVENTS. */
const char *report_listed_thread_name(Report *report, gint64 global_tid);
/* FALSE if the file does not say. */
gboolean report_thread_priority(Report *report, gint64 global_tid, gint64 *priority);

/* As the system numbered them. A global id holds a spare number where that one was used before. */
guint32 report_pid(Report *report, gint64 global_id);
guint32 report_tid(Report *report, gint64 global_tid);
/* The main thread of the process that had `pid` at `time`, on the host of `global_id`. */
gint64 report_main_thread_at(Report *report, gint64 global_id, guint32 pid, gint64 time);

/* Only a merged report names its hosts. */
const char *report_host_name(Report *report, gint64 global_id);
/* `global_id` is the process's globalPid or the globalTid of any of its threads. */
const char *report_process_name(Report *report, gint64 global_id);
const char *report_domain_name(Report *report, gint64 global_id, gint64 domain_id);
/* `device_id` is CUDA's number for it within that process. */
const char *report_gpu_name(Report *report, gint64 global_id, gint64 device_id);
/* Of the graphics API whose calls have `event_class`. */
const char *report_queue_name(Report *report, gint64 global_id, int event_class, gint64 queue);

/* Of a type of generic event, and of the source that it comes from. */
const char *report_generic_type_name(Report *report, gint64 type_id);
const char *report_generic_source_name(Report *report, gint64 type_id);
