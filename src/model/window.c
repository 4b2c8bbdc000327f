#include "model/window.h"

#include <string.h>

#include "base/arrays.h"
#include "base/error.h"
#include "model/events/nvtx_ranges.h"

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

/* `name` may be bare, as nvtx_sum prints it, or NAME@DOMAIN. */
static GArray *instances_of(Report *report, const char *name)
{
    const char *as_given = report_intern(report, name);
    const char *at = strrchr(name, '@');
    const char *reordered =
        at ? report_intern_printf(report, "%s:%.*s", at + 1, (int)(at - name), name) : NULL;

    GArray *instances = g_array_new(FALSE, FALSE, sizeof(TimeWindow));
    const GArray *ranges = report_nvtx_ranges(report);
    for (guint i = 0; i < ranges->len; i++) {
        const NvtxRange *range = &g_array_index(ranges, NvtxRange, i);
        if (range->label->text == as_given || range->label->full_name == as_given ||
            range->label->full_name == reordered)
            g_array_append_vals(instances, &(TimeWindow){range->start, range->end}, 1);
    }
    sort_by_time(instances);
    return instances;
}

gboolean window_of_nvtx_range(Report *report, const char *text, TimeWindow *window, GError **error)
{
    g_autofree char *name = g_strdup(text);
    g_autoptr(GArray) instances = instances_of(report, name);
    char *slash = strrchr(name, '/');
    guint64 index = 0;
    if (instances->len == 0 && slash &&
        g_ascii_string_to_unsigned(slash + 1, 10, 0, G_MAXUINT64, &index, NULL)) {
        *slash = '\0';
        g_array_unref(instances);
        instances = instances_of(report, name);
    }
    if (!report_check(report, error))
        return FALSE;
    if (instances->len == 0)
        return fail_with(error, "%s has no NVTX range '%s'; 'weft stats -r nvtx_sum' lists them",
                         report_path(report), name);
    if (index >= instances->len)
        return fail_with(error, "the last instance of '%s' in %s is number %u", name,
                         report_path(report), instances->len - 1);
    *window = g_array_index(instances, TimeWindow, index);
    return TRUE;
}
