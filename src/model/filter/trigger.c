#include "model/filter/trigger.h"

#include "base/message.h"
#include "model/names.h"

static gboolean read_number(Report *report, const char *name, gint64 limit, gint64 *number)
{
    const char *text = report_setting(report, name);
    return text && g_ascii_string_to_signed(text, 10, 0, limit, number, NULL);
}

gboolean filter_to_trigger(const Filter *given, Report *report, TimeWindow *window, char **remark,
                           GError **error)
{
    const char *rule = report_setting(report, TRIGGER_KEY);
    const char *range = report_setting(report, TRIGGER_KEY "_RANGE");
    gint64 thread, start, end;
    if (given->time || given->nvtx_range || given->processes || given->threads || given->ranks ||
        !rule || !range || !read_number(report, TRIGGER_KEY "_THREAD", G_MAXINT64, &thread) ||
        !read_number(report, TRIGGER_KEY "_START", TIME_LIMIT, &start))
        return TRUE;
    gboolean has_ended = read_number(report, TRIGGER_KEY "_END", TIME_LIMIT, &end) && end >= start;
    g_autofree char *tid = g_strdup_printf("%u", report_tid(report, thread));
    if (!filter_apply(&(Filter){.threads = tid}, report, window, NULL, error))
        return FALSE;
    window->start = start;
    window->end = has_ended ? end : window->end;

    g_autofree char *text = g_strdup_printf(
        "This snapshot was triggered by '%s', so this explains the '%s' that began at %.3f s and "
        "%s. --filter-time 0/ explains all of it.",
        rule, range, (double)start / 1e9, has_ended ? "ran too long" : "had not ended");
    GString *printable = g_string_new(NULL);
    append_printable(printable, text, -1);
    *remark = g_string_free(printable, FALSE);
    return TRUE;
}
