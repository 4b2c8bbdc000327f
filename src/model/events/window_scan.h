/* A scan of rows that mark a moment and are no events, such as wakes, within a window. */
#pragma once

#include "model/window.h"

/*
 * As scan_new, for the rows whose first column is a moment of the window's time, whatever their
 * thread. Once any such scan has read the whole table, the next reads only what lies near those.
 */
Scan *window_scan_new(Report *report, const char *table, TimeWindow window, const char *columns);
