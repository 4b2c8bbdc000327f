#include "model/filter/instances.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "model/events/range_tracks.h"

static gboolean is_called(const char *recorded, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    return recorded == name || (length && strncmp(recorded, name, length) == 0 &&
                                nvtx_folded_length(recorded, strlen(recorded)) == length);
}

static gboolean has_name(const NvtxLabel *label, void *data)
{
    const char *const *spellings = data;
    return is_called(label->text, spellings[0]) || is_called(label->full_name, spellings[0]) ||
           is_called(label->full_name, spellings[1]);
}

/* `name` may be folded, and may be bare, as nvtx_sum prints it, or NAME@DOMAIN. */
static Array *instances_of(Report *report, const char *name, TimeWindow window)
{
    const char *at = strrchr(name, '@');
    const char *spellings[] = {
        report_intern(report, name),
        at ? report_intern_printf(report, "%s:%.*s", at + 1, (int)(at - name), name) : NULL};
    g_autoptr(RangeTracks) named = range_tracks_read(
        report, &(RangeQuery){ALL_TIME, .wants_label = has_name, .data = spellings});

    /* A worker thread is often asked about during a range of its process's main thread. */
    Array *instances = array_new(sizeof(TimeWindow));
    int nearest = 0;
    foreach(const RangeTrack, track, named->tracks)
    {
        int nearness = window_has_thread(window, track->thread) +
                       window_has_thread(window, global_id_process(track->thread));
        if (nearness < nearest)
            continue;
        if (nearness > nearest)
            array_set_size(instances, 0);
        nearest = nearness;
        g_auto(RangeReader) reader = range_reader_init(named, track);
        for (const NvtxRange *range; (range = range_reader_next(&reader));)
            array_append(instances, &(TimeWindow){range->start, range->end}, 1);
    }
    sort_by_time(instances);
    return instances;
}

typedef struct {
    enum {
        TAKE_FIRST,
        TAKE_NUMBERS,
        TAKE_SLOWEST,
    } kind;
    guint64 first, last; /* the second is G_MAXUINT64 for all the rest */
} Choice;

static gboolean parse_choice(const char *text, Choice *choice)
{
    *choice = (Choice){g_str_equal(text, "slowest") ? TAKE_SLOWEST : TAKE_NUMBERS, 0, G_MAXUINT64};
    if (choice->kind == TAKE_SLOWEST || g_str_equal(text, "*"))
        return TRUE;
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    if (!*ends || !g_ascii_string_to_unsigned(*ends, 10, 0, G_MAXINT64, &choice->first, NULL))
        return FALSE;
    const char *last = ends[1] ?: ends[0];
    return !*last || g_ascii_string_to_unsigned(last, 10, 0, G_MAXINT64, &choice->last, NULL);
}

static guint slowest_of(const Array *instances, TimeWindow window)
{
    guint slowest = 0;
    gint64 longest = -1;
    for (guint i = 0; i < instances->len; i++) {
        TimeWindow each = array_index(instances, TimeWindow, i);
        if (window_touches(window, each.start, each.end) &&
            time_between(each.start, each.end) > longest) {
            longest = time_between(each.start, each.end);
            slowest = i;
        }
    }
    return slowest;
}

static char *describe(const char *name, const Array *instances, Choice choice)
{
    TimeWindow taken = array_index(instances, TimeWindow, choice.first);
    return g_strdup_printf(
        "took the %s of %u instances of '%s', number %ju, from %.3f s for %.3f ms%s",
        choice.kind == TAKE_FIRST ? "first" : "slowest", instances->len, name,
        (uintmax_t)choice.first, (double)taken.start / 1e9,
        (double)time_between(taken.start, taken.end) / 1e6,
        choice.kind == TAKE_FIRST ? "; for others add /N, /N-M, /slowest or /*" : "");
}

Array *instances_choose(Report *report, const char *text, TimeWindow window, char **remark,
                        GError **error)
{
    g_autofree char *name = g_strdup(text);
    g_autoptr(Array) instances = instances_of(report, name, window);
    char *slash = strrchr(name, '/');
    Choice choice = {TAKE_FIRST}, given;
    if (instances->len == 0 && slash && parse_choice(slash + 1, &given)) {
        choice = given;
        *slash = '\0';
        array_unref(instances);
        instances = instances_of(report, name, window);
    }
    if (!report_check(report, error))
        return NULL;
    if (choice.kind == TAKE_SLOWEST)
        choice.first = choice.last = slowest_of(instances, window);
    guint64 last = choice.last == G_MAXUINT64 ? choice.first : choice.last;
    if (instances->len == 0)
        (void)fail_with(error, "%s has no NVTX range '%s'; 'weft stats -r nvtx_sum' lists them",
                        report_path(report), name);
    else if (last < choice.first)
        (void)fail_usage(error, "--filter-nvtx %s ends before it starts", text);
    else if (last >= instances->len)
        (void)fail_with(error, "the last instance of '%s' in %s is number %u", name,
                        report_path(report), instances->len - 1);
    if (last < choice.first || last >= instances->len)
        return NULL;

    if (choice.kind != TAKE_NUMBERS && instances->len > 1)
        *remark = describe(name, instances, choice);
    array_set_size(instances, MIN(choice.last, instances->len - 1) + 1);
    array_remove(instances, 0, choice.first);
    return g_steal_pointer(&instances);
}
