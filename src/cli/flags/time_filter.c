#include "cli/flags/time_filter.h"

#include "base/error.h"
#include "base/message.h"
#include "model/events/nvtx_ranges.h"
#include "model/lacks/lacks.h"
#include "report/read/time_origin.h"

const Flag time_filter_flags[] = {
    {"filter-time", 0, FLAG_TEXT, offsetof(TimeFilter, time), "START/END",
     "Only events that touch this time, such as 1.5s/2s"},
    {"filter-nvtx", 0, FLAG_TEXT, offsetof(TimeFilter, nvtx_range), "NAME[@DOMAIN][/INDEX]",
     "Only events during this NVTX range"},
    {0},
};

const char *time_filter_phrase(const TimeFilter *filter)
{
    return filter->time || filter->nvtx_range ? " in that stretch of time" : "";
}

gboolean time_filter_check(const TimeFilter *filter, GError **error)
{
    TimeWindow window;
    return !filter->time || window_parse(filter->time, &window, error);
}

static gboolean narrow_to_range(Report *report, const char *name, TimeWindow *window,
                                GError **error)
{
    TimeWindow range;
    if (!window_of_nvtx_range(report, name, &range, error))
        return FALSE;
    *window = (TimeWindow){MAX(window->start, range.start), MIN(window->end, range.end)};
    return window->start <= window->end ||
           fail_with(error, "in %s, the range '%s' lies outside --filter-time", report_path(report),
                     name);
}

Report *time_filter_open(const TimeFilter *filter, const char *path, TimeWindow *window,
                         GError **error)
{
    *window = ALL_TIME;
    if (filter->time && !window_parse(filter->time, window, error))
        return NULL;
    g_autoptr(Report) report = report_open(path, error);
    if (!report)
        return NULL;
    /* A time that was copied from the file counts as the file's times do. */
    gint64 origin = report_time_origin(report);
    if (origin)
        *window = (TimeWindow){time_from_origin(window->start, origin),
                               window->end == ALL_TIME.end ? window->end
                                                           : time_from_origin(window->end, origin)};
    if (filter->nvtx_range && !narrow_to_range(report, filter->nvtx_range, window, error)) {
        /* That may be why the range is not there. */
        g_auto(GStrv) lacks = lacks_describe(report_lacks(report));
        for (char **line = lacks; *line; line++)
            message("warning: %s", *line);
        return NULL;
    }
    return g_steal_pointer(&report);
}
