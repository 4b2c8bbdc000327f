/* The backtraces of CUDA calls in an Nsight export. */
#pragma once

#include "report/read/reader.h"

enum {
    /* Nsight repeats a call that has a backtrace as a second row of this class. */
    EVENT_CLASS_CUDA_BACKTRACE = 67,
};

gboolean report_has_backtrace_rows(Report *report);
/* The callchain in the second row of that call, or -1. */
gint64 report_cuda_backtrace(Report *report, gint64 global_id, gint64 correlation);
