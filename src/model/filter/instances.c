#include "model/filter/instances.h"

#include <string.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "model/events/range_tracks.h"
#include "report/read/archives.h"

static gboolean is_called(const char *recorded, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    return name && strncmp(recorded, name, length) == 0 &&
           (!recorded[length] || nvtx_folded_length(recorded, strlen(recorded)) == length);
}

typedef struct {
    gint64 start, end, thread;
} Instance;

/* The ranges of one name, by start. */
typedef struct {
    Array *instances;
    /* Some range of the report has a name that could be taken for NAME/WHICH. */
    gboolean has_doubtful_names;
    Archive *archive;
} Named;

static void named_clear(Named *named)
{
    g_clear_pointer(&named->instances, array_unref);
    g_clear_pointer(&named->archive, archive_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Named, named_clear)

typedef struct {
    const char *as_given, *reordered;
    gint has_doubtful_names;
} Search;

static gboolean has_name(const NvtxLabel *label, void *data)
{
    Search *search = data;
    for (const char *slash = label->full_name; (slash = strchr(slash, '/'));) {
        slash++;
        if (g_ascii_isdigit(*slash) || *slash == '*' || g_str_has_prefix(slash, "slowest"))
            g_atomic_int_set(&search->has_doubtful_names, TRUE);
    }
    return is_called(label->text, search->as_given) ||
           is_called(label->full_name, search->as_given) ||
           is_called(label->full_name, search->reordered);
}

/* `name` may be folded, and may be bare, as nvtx_sum prints it, or NAME@DOMAIN. */
static Named read_named(Report *report, const char *name)
{
    const char *at = strrchr(name, '@');
    Search search = {
        name, at ? report_intern_printf(report, "%s:%.*s", at + 1, (int)(at - name), name) : NULL};
    g_autoptr(RangeTracks) tracks =
        range_tracks_read(report, &(RangeQuery){ALL_TIME, .wants_label = has_name, .data = &search,
                                                .copies_names = TRUE});
    Array *instances = array_new(sizeof(Instance));
    foreach(const RangeTrack, track, tracks->tracks)
    {
        g_auto(RangeReader) reader = range_reader_init(tracks, track);
        for (const NvtxRange *range; (range = range_reader_next(&reader));)
            array_append(instances, &(Instance){range->start, range->end, track->thread}, 1);
    }
    sort_by_time(instances);
    return (Named){instances, search.has_doubtful_names};
}

static void transfer_named(Archive *archive, void *data)
{
    Named *named = data;
    archive_value(archive, &named->has_doubtful_names);
    archive_array(archive, &named->instances, sizeof(Instance));
}

/* Only the first command that names a range of a large report has to read them all. */
static Named find_named(Report *report, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, " ", FALSE);
    g_autofree char *kind = g_strconcat("instances of ", escaped, NULL);
    Named named = {.archive = report_archive_open(report, kind)};
    if (named.archive) {
        transfer_named(named.archive, &named);
        return named;
    }
    named = read_named(report, name);
    archive_close(report_archive_create(report, kind, transfer_named, &named));
    return named;
}

/* A worker thread is often asked about during a range of its process's main thread. */
static Array *nearest_instances(const Named *named, TimeWindow window)
{
    Array *instances = array_new(sizeof(TimeWindow));
    int nearest = 0;
    foreach(const Instance, each, named->instances)
    {
        int nearness = window_has_thread(window, each->thread) +
                       window_has_thread(window, global_id_process(each->thread));
        if (nearness > nearest)
            array_set_size(instances, 0);
        nearest = MAX(nearest, nearness);
        if (nearness == nearest)
            *(TimeWindow *)array_extend(instances, 1) = (TimeWindow){each->start, each->end};
    }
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

/* Cuts /WHICH off `name`, unless a range is called by the whole of it. */
static Array *instances_of(Report *report, char *name, TimeWindow window, Choice *choice)
{
    char *slash = strrchr(name, '/');
    Choice given;
    gboolean has_choice = slash && parse_choice(slash + 1, &given);
    g_autofree char *stem = g_strndup(name, has_choice ? (size_t)(slash - name) : strlen(name));
    g_auto(Named) named = find_named(report, stem);
    if (has_choice && named.has_doubtful_names) {
        g_auto(Named) whole = find_named(report, name);
        if (whole.instances->len)
            return nearest_instances(&whole, window);
    }
    if (has_choice) {
        *choice = given;
        *slash = '\0';
    }
    return nearest_instances(&named, window);
}

Array *instances_choose(Report *report, const char *text, TimeWindow window, char **remark,
                        GError **error)
{
    g_autofree char *name = g_strdup(text);
    Choice choice = {TAKE_FIRST};
    g_autoptr(Array) instances = instances_of(report, name, window, &choice);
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
