/* The row of TARGET_INFO_SESSION_START_TIME: the report's time 0 on other clocks. */
#pragma once

#include "report/write/writer.h"

/* `clock_ns` is on the monotonic clock, or empty. */
void write_start_time(ReportWriter *writer, gint64 epoch_ns, Value clock_ns);
