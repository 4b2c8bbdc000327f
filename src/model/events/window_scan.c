#include "model/events/window_scan.h"

#include <string.h>

typedef struct {
    TimeWindow window;
    size_t row_width;
} Moments;

static TimeBounds measure(const ScanValue *rows, size_t count, const void *data)
{
    const Moments *moments = data;
    TimeBounds bounds = NO_BOUNDS;
    for (size_t i = 0; i < count; i++, rows += moments->row_width)
        bounds_add(&bounds, (TimeBounds){rows->integer, rows->integer, 0, 1});
    return bounds;
}

static gboolean is_wanted(gint64 start, gint64 end, const void *data)
{
    return window_touches(((const Moments *)data)->window, start, end);
}

Scan *window_scan_new(Report *report, const char *table, TimeWindow window, const char *columns)
{
    g_auto(GStrv) names = g_strsplit(columns, ",", -1);
    g_autofree char *name = g_strconcat("rows by ", g_strstrip(names[0]), NULL);
    Moments *moments = g_new(Moments, 1);
    *moments = (Moments){window, g_strv_length(names)};
    return scan_new_timed(
        report, table, columns,
        (ScanTimes){name, measure, is_wanted, moments, g_free, window_is_narrowed(window)});
}
