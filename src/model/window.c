#include "model/window.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/error.h"

/* Leaves `time` alone if `text` is empty. */
static gboolean parse_time(const char *text, gint64 *time)
{
    static const struct {
        const char *symbol;
        gint64 nanoseconds;
    } units[] = {{"ns", 1},          {"us", 1000},         {"ms", 1000000}, {"s", 1000000000},
                 {"m", 60000000000}, {"h", 3600000000000}, {"", 1}};
    if (!*text)
        return TRUE;
    gboolean is_negative = *text == '-';
    text += is_negative;
    long double total = 0;
    do {
        char *end;
        long double number = strtold(text, &end);
        if (end == text || !(g_ascii_isdigit(*text) || *text == '.'))
            return FALSE;
        size_t unit = 0;
        while (!g_str_has_prefix(end, units[unit].symbol))
            unit++;
        total += number * units[unit].nanoseconds;
        text = end + strlen(units[unit].symbol);
    } while (*text);
    *time = total < 0x1p63L - 1 ? llroundl(is_negative ? -total : total) : 0;
    return total < 0x1p63L - 1;
}

gboolean window_parse(const char *text, TimeWindow *window, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "/", -1);
    *window = ALL_TIME;
    if (g_strv_length(ends) != 2 || !parse_time(ends[0], &window->start) ||
        !parse_time(ends[1], &window->end))
        return fail_usage(
            error, "--filter-time takes START/END, such as 1.5s/2s or 500ms/, not '%s'", text);
    return window->start <= window->end ||
           fail_usage(error, "--filter-time %s ends before it starts", text);
}

gint64 selection_overlap(const Selection *selection, gint64 start, gint64 end)
{
    const Array *stretches = selection->stretches;
    guint next = first_at_time(stretches, start);
    gint64 length = -1;
    for (guint i = next ? next - 1 : 0; i < stretches->len; i++) {
        TimeWindow stretch = array_index(stretches, TimeWindow, i);
        if (stretch.start > end)
            break;
        if (stretch.end >= start)
            length = saturating_add(MAX(length, 0), window_overlap(stretch, start, end));
    }
    return length;
}

gint64 window_first_moment(TimeWindow window, gint64 time)
{
    if (!window_has_gaps(window) || window_touches(window, time, time))
        return MAX(time, window.start);
    guint next = first_at_time(window.selection->stretches, time);
    return next < window_stretch_count(window) ? window_stretch(window, next).start : time;
}
