/* The names of threads, processes, NVTX domains and GPUs. Each is NULL if the file has none. */
#pragma once

#include "report/reader.h"

/* The name that the program gave through NVTX, else the system's. */
const char *report_thread_name(Report *report, gint64 global_tid);
/* FALSE if the file does not say. */
gboolean report_thread_priority(Report *report, gint64 global_tid, gint64 *priority);

/* `global_id` is the process's globalPid or the globalTid of any of its threads. */
const char *report_process_name(Report *report, gint64 global_id);
const char *report_domain_name(Report *report, gint64 global_id, gint64 domain_id);
/* `device_id` is CUDA's number for it within that process. */
const char *report_gpu_name(Report *report, gint64 global_id, gint64 device_id);
