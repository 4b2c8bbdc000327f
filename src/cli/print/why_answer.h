/* The whole answer of `weft why`, for any kind of report. */
#pragma once

#include "model/window.h"
#include "report/read/reader.h"

gboolean print_why(Report *report, TimeWindow window, GError **error);
