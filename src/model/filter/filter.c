#include "model/filter/filter.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "model/events/events.h"
#include "model/filter/instances.h"
#include "model/lacks/unrecorded.h"
#include "model/mpi/messages.h"
#include "model/names.h"
#include "model/processes/lives.h"
#include "model/processes/processes.h"
#include "model/stacks/sample_types.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"
#include "report/read/time_origin.h"

static gboolean is_number(const char *text, gint64 *number)
{
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, number, NULL);
}

static gboolean parse_ranks(const char *item, gint64 *first, gint64 *last)
{
    g_auto(GStrv) ends = g_strsplit(item, "-", 2);
    return *ends && is_number(*ends, first) && is_number(ends[1] ?: ends[0], last) &&
           *first <= *last;
}

static gboolean name_matches(const char *pattern, const char *name)
{
    return name && g_pattern_match_simple(pattern, name);
}

/* "cc1 slow.c" answers to that, to "cc1" and to "slow.c". */
static gboolean process_matches(Report *report, gint64 thread, const char *item)
{
    gint64 pid;
    if (is_number(item, &pid))
        return pid == report_pid(report, thread);
    const char *label = report_process_label(report, thread);
    g_auto(GStrv) words = g_strsplit_set(label, " :/", -1);
    for (char **word = words; *word; word++) {
        if (**word && name_matches(item, *word))
            return TRUE;
    }
    const char *subject = strchr(label, ' ');
    return name_matches(item, label) || name_matches(item, subject ? subject + 1 : NULL) ||
           name_matches(item, report_process_name(report, thread)) ||
           name_matches(item, report_process_command(report, thread));
}

static gboolean thread_matches(Report *report, gint64 thread, const char *item)
{
    gint64 tid;
    if (!global_id_tid(thread))
        return FALSE;
    return (is_number(item, &tid) && tid == report_tid(report, thread)) ||
           (g_str_equal(item, "main") &&
            report_tid(report, thread) == report_pid(report, thread)) ||
           name_matches(item, report_thread_name(report, thread));
}

/* What a rank starts, such as its data loaders, belongs to it. */
static gboolean rank_matches(Report *report, gint64 thread, const char *item)
{
    gint64 first, last, rank = -1;
    for (gint64 process = thread; process && rank < 0;
         process = report_parent_process(report, process))
        rank = report_has_rows(report, "MPI_RANKS") ? report_rank(report, process)
                                                    : report_launch_rank(report, process);
    return parse_ranks(item, &first, &last) && rank >= first && rank <= last;
}

typedef struct {
    const char *list;
    gboolean (*matches)(Report *report, gint64 thread, const char *item);
    const char *noun, *hint;
} Criterion;

static guint mark_matches(Report *report, Criterion criterion, const char *item,
                          const Array *threads, gboolean *marks)
{
    guint count = 0;
    for (guint i = 0; i < threads->len; i++) {
        gboolean matches = criterion.matches(report, array_index(threads, gint64, i), item);
        marks[i] |= matches;
        count += matches;
    }
    return count;
}

/* Leaves the threads that match. A name may itself hold a comma. */
static gboolean narrow(Report *report, Criterion criterion, Array *threads, gboolean must_match,
                       GError **error)
{
    g_autofree gboolean *marks = g_new0(gboolean, threads->len);
    gboolean is_one_name = mark_matches(report, criterion, criterion.list, threads, marks) > 0;
    g_auto(GStrv) items = g_strsplit(is_one_name ? "" : criterion.list, ",", -1);
    for (char **item = items; *item; item++) {
        if (!mark_matches(report, criterion, *item, threads, marks) && must_match)
            return fail_with(error, "%s has no %s '%s'%s; 'weft stats -r %s' lists them",
                             report_path(report), criterion.noun, *item,
                             threads->len < report_thread_lives(report)->len
                                 ? " among those that the other filters leave"
                                 : "",
                             criterion.hint);
    }
    guint kept = 0;
    for (guint i = 0; i < threads->len; i++) {
        if (marks[i])
            array_index(threads, gint64, kept++) = array_index(threads, gint64, i);
    }
    array_set_size(threads, kept);
    return TRUE;
}

static void find_launches(Report *report, Selection *selection)
{
    foreach(const TimedTable, table, report_timed_tables(report))
    {
        if (!table->family || table->owner != OWNER_THREAD)
            continue;
        TimeWindow theirs = {G_MININT64, G_MAXINT64, selection};
        g_autoptr(EventScan) scan =
            event_scan_new(report, table, theirs, WITH_THREAD | WITH_CORRELATION, NULL);
        for (const TimedEvent *call; (call = event_scan_next(scan));) {
            if (call->correlation != NO_ID)
                key_set_add(&selection->launches, KEY_OF(global_id_process(call->thread),
                                                         table->family, call->correlation));
        }
    }
}

static gboolean choose_threads(const Filter *filter, Report *report, Selection *selection,
                               GError **error)
{
    g_autoptr(Array) threads = array_new(sizeof(gint64));
    foreach(const ThreadLife, life, report_thread_lives(report))
    {
        array_add(threads, life->thread);
    }
    const Criterion criteria[] = {
        {filter->ranks, rank_matches, "rank", "process_sum"},
        {filter->processes, process_matches, "process", "process_sum"},
        {filter->threads, thread_matches, "thread", "thread_sum"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(criteria); i++) {
        if (criteria[i].list &&
            !narrow(report, criteria[i], threads, !filter->may_match_nobody, error))
            return FALSE;
    }
    selection->by_process = TRUE;
    selection->by_thread = filter->threads != NULL;
    foreach(const gint64, thread, threads)
    {
        key_set_add(&selection->ids, KEY_OF(global_id_process(*thread)));
        key_set_add(&selection->ids, thread, 1);
    }
    if (selection->by_thread)
        find_launches(report, selection);
    return TRUE;
}

static gboolean choose_instances(const Filter *filter, Report *report, Selection *selection,
                                 TimeWindow *window, char **remark, GError **error)
{
    g_autoptr(Array) instances =
        instances_choose(report, filter->nvtx_range, *window, remark, error);
    if (!instances)
        return FALSE;
    TimeWindow *joined = (TimeWindow *)instances->data;
    guint count = 0;
    foreach(const TimeWindow, each, instances)
    {
        TimeWindow part = {MAX(each->start, window->start), MIN(each->end, window->end)};
        if (part.start > part.end)
            continue;
        if (count && part.start <= joined[count - 1].end)
            joined[count - 1].end = MAX(joined[count - 1].end, part.end);
        else
            joined[count++] = part;
    }
    if (!count)
        return fail_with(error, "in %s, the range '%s' lies outside --filter-time",
                         report_path(report), filter->nvtx_range);
    *window = (TimeWindow){joined[0].start, joined[count - 1].end, window->selection};
    if (count > 1) {
        selection->stretches = array_ref(array_set_size(instances, count));
        window->selection = selection;
    }
    return TRUE;
}

static void *new_selection(Report *report G_GNUC_UNUSED)
{
    return g_new0(Selection, 1);
}

static void free_selection(void *data)
{
    Selection *selection = data;
    g_clear_pointer(&selection->stretches, array_unref);
    key_set_clear(&selection->ids);
    key_set_clear(&selection->launches);
    g_free(selection);
}

gboolean filter_check(const Filter *filter, GError **error)
{
    if (g_strcmp0(filter->processes, "") == 0 || g_strcmp0(filter->threads, "") == 0)
        return fail_usage(error, "--filter-process and --filter-thread take ids or names");
    if (filter->frames && !g_str_equal(filter->frames, "python") &&
        !g_str_equal(filter->frames, NATIVE_FRAMES))
        return fail_usage(error, "--frames takes python or native, not '%s'", filter->frames);
    g_auto(GStrv) items = g_strsplit(filter->ranks ?: "0", ",", -1);
    gboolean are_ranks = *items != NULL;
    for (char **item = items; *item; item++)
        are_ranks &= parse_ranks(*item, &(gint64){0}, &(gint64){0});
    if (!are_ranks)
        return fail_usage(error, "--filter-rank takes ranks such as 3 or 0,4-7, not '%s'",
                          filter->ranks);
    return !filter->time || window_parse(filter->time, &(TimeWindow){0}, error);
}

/* The events of flat profiles are looked up by those who read them. */
static gboolean choose_event(Report *report, const char *name, GError **error)
{
    if (report_choose_sample_type(report, name) || report_has_rows(report, "WEFT_FLAT_PROFILES") ||
        g_strcmp0(sampled_event_of(report).name, name) == 0)
        return TRUE;
    const char *others = sample_type_names(report, NULL);
    return fail_usage(error, "%s has no samples of '%s'%s%s", report_path(report), name,
                      *others ? "; it has " : "", others);
}

gboolean filter_apply(const Filter *filter, Report *report, TimeWindow *window, char **remark,
                      GError **error)
{
    if (g_strcmp0(filter->frames, NATIVE_FRAMES) == 0)
        report_hide_python_frames(report);
    if (filter->event && !choose_event(report, filter->event, error))
        return FALSE;
    if ((filter->time || filter->nvtx_range) && report_unrecorded(report) & UNRECORDED_TIMES)
        return fail_with(error, "%s has no times to filter by, only totals for the whole run",
                         report_path(report));
    *window = ALL_TIME;
    if (filter->time && !window_parse(filter->time, window, error))
        return FALSE;
    /* A time that was copied from the file counts as the file's times do. */
    gint64 origin = report_time_origin(report);
    if (origin)
        *window = (TimeWindow){time_from_origin(window->start, origin),
                               window->end == ALL_TIME.end ? window->end
                                                           : time_from_origin(window->end, origin)};

    static const ReportCache cache = {new_selection, free_selection};
    Selection *selection = (Selection *)report_cached(report, &cache);
    if (filter->processes || filter->threads || filter->ranks) {
        if (!choose_threads(filter, report, selection, error))
            return FALSE;
        window->selection = selection;
    }
    return !filter->nvtx_range ||
           choose_instances(filter, report, selection, window, remark, error);
}
