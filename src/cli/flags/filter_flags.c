#include "cli/flags/filter_flags.h"

#include "base/message.h"
#include "merge/merge.h"
#include "model/lacks/lacks.h"

const Flag filter_flags[] = {
    {"filter-time", 0, FLAG_TEXT, offsetof(Filter, time), "START/END",
     "Only events that touch this time, such as 1.5s/2s"},
    {"filter-nvtx", 0, FLAG_TEXT, offsetof(Filter, nvtx_range), "NAME[@DOMAIN][/WHICH]",
     "Only events during this NVTX range; WHICH is an index, 10-20, slowest or * (0)"},
    {"filter-process", 0, FLAG_TEXT, offsetof(Filter, processes), "PID|NAME,...",
     "Only these processes; a name may hold * and ?"},
    {"filter-thread", 0, FLAG_TEXT, offsetof(Filter, threads), "TID|NAME,...",
     "Only these threads and the GPU work that they launched; main is any main thread"},
    {"filter-rank", 0, FLAG_TEXT, offsetof(Filter, ranks), "RANK,...",
     "Only these ranks and their children, such as 0,4-7"},
    FRAMES_FLAG(offsetof(Filter, frames)),
    {0},
};

const char *filter_phrase(const Filter *filter)
{
    if (filter->processes || filter->threads || filter->ranks)
        return " among what the filters leave";
    return filter->time || filter->nvtx_range ? " in that stretch of time" : "";
}

Report *filter_open(const Filter *filter, const char *path, TimeWindow *window, GError **error)
{
    return filter_open_as_one(filter, (const char *[]){path, NULL}, window, error);
}

static Report *open_as_one(const char *const *paths, GError **error)
{
    if (!paths[1])
        return report_open(*paths, error);
    g_autoptr(Array) lacks = lacks_new();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name =
        g_strdup_printf("%s and %u more", *paths, g_strv_length((char **)paths) - 1);
    Report *report =
        merge_and_open(&(MergeRequest){paths, ALIGN_BY_MESSAGES, lacks}, name, notes, error);
    for (guint i = 0; i < notes->len; i++)
        message("%s", (const char *)notes->pdata[i]);
    return report;
}

Report *filter_open_as_one(const Filter *filter, const char *const *paths, TimeWindow *window,
                           GError **error)
{
    g_autoptr(Report) report = filter_check(filter, error) ? open_as_one(paths, error) : NULL;
    if (!report)
        return NULL;
    g_autofree char *remark = NULL;
    if (!filter_apply(filter, report, window, &remark, error)) {
        /* That may be why it is not there. */
        g_auto(GStrv) lacks = lacks_describe(report_lacks(report));
        for (char **line = lacks; *line; line++)
            message("warning: %s", *line);
        return NULL;
    }
    /* Of a thousand files, the first shows what happens in each. */
    static gint has_remarked;
    if (remark && !g_atomic_int_exchange(&has_remarked, TRUE))
        message("in %s, %s", report_path(report), remark);
    return g_steal_pointer(&report);
}
