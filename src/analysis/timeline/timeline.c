#include "analysis/timeline/timeline.h"

#include <string.h>

#include "analysis/timeline/lane_reader.h"
#include "base/containers/key_set.h"

struct Timeline {
    Report *report;
    GThread *indexer;
    ReadProgress progress;
    GPtrArray *name_stores;
    GPtrArray *lanes; /* the indexer's own, which may have some that are not yet published */

    GMutex lock;
    GCond completed;
    GPtrArray *published; /* replaced, never changed */
    TimeWindow extent;
    gboolean is_complete;
};

static void widen(TimeWindow *extent, const Track *track)
{
    if (!track->count)
        return;
    guint32 last = track->count - 1;
    extent->start = MIN(extent->start, track_start(track, 0));
    extent->end = MAX(extent->end, track->kind == TRACK_SPANS ? track_end(track, last)
                                                              : track_start(track, last));
}

static void publish(Timeline *timeline)
{
    GPtrArray *lanes = g_ptr_array_new();
    g_ptr_array_extend(lanes, timeline->lanes, NULL, NULL);
    g_autoptr(GPtrArray) earlier = timeline->published;
    TimeWindow extent = timeline->extent;
    for (guint id = earlier->len; id < lanes->len; id++) {
        Lane *lane = lanes->pdata[id];
        lane->id = id;
        lane->tables = (const TimedTable *)report_timed_tables(timeline->report)->data;
        for (guint i = 0; i < lane->tracks->len; i++)
            widen(&extent, lane_track(lane, i));
    }
    g_mutex_lock(&timeline->lock);
    timeline->published = lanes;
    timeline->extent = extent;
    g_mutex_unlock(&timeline->lock);
}

/* A graph of how many lanes are busy, for each group that has such lanes and for the report. */
typedef struct {
    const char *title;
    const char *unit;
    GroupKind group_kind;
    /* The first track of these lanes says when they are busy. */
    gboolean (*counts)(const Lane *lane);
} UsageKind;

static gboolean is_thread_state(const Lane *lane)
{
    return lane->kind == LANE_STATES;
}

static gboolean is_gpu_work(const Lane *lane)
{
    return lane->kind == LANE_SPANS && lane->group.kind == GROUP_GPU &&
           place_table((Place){lane})->family != FAMILY_NONE;
}

static gboolean is_thread_work(const Lane *lane)
{
    return lane->kind == LANE_SPANS && lane->group.kind == GROUP_THREAD;
}

static const UsageKind cpu_use = {"CPU use", "CPUs", GROUP_PROCESS, is_thread_state};
static const UsageKind gpu_use = {"GPU use", "streams", GROUP_GPU, is_gpu_work};
static const UsageKind activity = {"Busy lanes", "lanes", GROUP_PROCESS, is_thread_work};

typedef struct {
    Group group;
    GPtrArray *tracks;
} Members;

static void add_member(Array *groups, KeySet *keys, Group group, const Lane *lane)
{
    Members *members =
        array_slot(groups, key_set_add(keys, KEY_OF(group.kind, group.global_id, group.device)));
    if (!members->tracks)
        *members = (Members){group, g_ptr_array_new()};
    g_ptr_array_add(members->tracks, lane->tracks->pdata[0]);
}

/* FALSE if no lane counts. */
static gboolean add_usage_lanes(GPtrArray *lanes, const UsageKind *kind)
{
    g_autoptr(Array) groups = array_new(sizeof(Members));
    g_auto(KeySet) keys = {0};
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = lanes->pdata[i];
        if (!kind->counts(lane))
            continue;
        Group group =
            lane->group.kind == kind->group_kind ? lane->group : group_parent(lane->group);
        add_member(groups, &keys, (Group){GROUP_REPORT}, lane);
        add_member(groups, &keys, group, lane);
    }
    for (guint i = 0; i < groups->len; i++) {
        const Members *members = &array_index(groups, Members, i);
        Lane *lane = lane_new(members->group, LANE_USAGE, kind->title, NULL);
        lane->usage = usage_new(members->tracks);
        lane->unit = kind->unit;
        lane->high = usage_ceiling(lane->usage);
        g_ptr_array_add(lanes, lane);
    }
    return groups->len > 0;
}

static void *build_index(void *data)
{
    Timeline *timeline = data;
    Report *report = timeline->report;
    ReadProgress *progress = &timeline->progress;
    const Array *all = report_timed_tables(report);
    const TimedTable *tables = (const TimedTable *)all->data, *end = tables + all->len;
    gboolean has_cpu_use = FALSE;
    for (const TimedTable *first = tables, *next; first < end && !progress->cancelled;
         first = next) {
        for (next = first; next < end && strcmp(next->label, first->label) == 0;)
            next++;
        if (first->shape == TIMED_SWITCH) {
            read_state_lanes(report, first, progress, timeline->lanes);
            has_cpu_use = add_usage_lanes(timeline->lanes, &cpu_use);
        } else if (first->shape == TIMED_SAMPLE) {
            read_sample_lanes(report, first, progress, timeline->lanes);
            read_stack_lanes(report, first, timeline->lanes);
        } else if (first->shape == TIMED_PRESENT) {
            read_present_lanes(report, progress, timeline->lanes, timeline->name_stores);
        } else {
            read_table_lanes(report, first, next - first, progress, timeline->lanes,
                             timeline->name_stores);
        }
        publish(timeline);
    }
    if (!has_cpu_use)
        add_usage_lanes(timeline->lanes, &activity);
    add_usage_lanes(timeline->lanes, &gpu_use);
    if (!progress->cancelled)
        read_gil_lanes(report, timeline->lanes);
    publish(timeline);

    g_mutex_lock(&timeline->lock);
    timeline->is_complete = TRUE;
    g_cond_broadcast(&timeline->completed);
    g_mutex_unlock(&timeline->lock);
    return NULL;
}

Timeline *timeline_start(Report *report)
{
    Timeline *timeline = g_new0(Timeline, 1);
    timeline->report = report;
    timeline->lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
    timeline->published = g_ptr_array_new();
    timeline->name_stores = g_ptr_array_new_with_free_func((GDestroyNotify)g_string_chunk_free);
    /* People cut Nsight's exports down, and the duration then still is that of the whole. An
     * imported log may begin long after its time 0. */
    timeline->extent = report_is_from_weft(report) && !report_setting(report, "WEFT_IMPORT_FORMAT")
                           ? (TimeWindow){0, MIN(report_duration(report), TIME_LIMIT)}
                           : (TimeWindow){TIME_LIMIT, -TIME_LIMIT};
    g_mutex_init(&timeline->lock);
    g_cond_init(&timeline->completed);
    timeline->indexer = g_thread_new("weft-index", build_index, timeline);
    return timeline;
}

void timeline_wait(Timeline *timeline)
{
    g_mutex_lock(&timeline->lock);
    while (!timeline->is_complete)
        g_cond_wait(&timeline->completed, &timeline->lock);
    g_mutex_unlock(&timeline->lock);
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    timeline->progress.cancelled = TRUE;
    g_thread_join(timeline->indexer);
    g_ptr_array_unref(timeline->published);
    g_ptr_array_unref(timeline->lanes);
    g_ptr_array_unref(timeline->name_stores);
    g_cond_clear(&timeline->completed);
    g_mutex_clear(&timeline->lock);
    g_free(timeline);
}

TimelineStatus timeline_status(Timeline *timeline)
{
    g_mutex_lock(&timeline->lock);
    TimelineStatus status = {.is_complete = timeline->is_complete,
                             .lane_count = timeline->published->len,
                             .events_read = timeline->progress.events_read,
                             .events_out_of_range = timeline->progress.events_out_of_range,
                             .bounds = timeline->extent};
    g_mutex_unlock(&timeline->lock);
    if (status.bounds.start > status.bounds.end)
        status.bounds = (TimeWindow){0, 0};
    return status;
}

GPtrArray *timeline_lanes(Timeline *timeline)
{
    g_mutex_lock(&timeline->lock);
    GPtrArray *lanes = g_ptr_array_ref(timeline->published);
    g_mutex_unlock(&timeline->lock);
    return lanes;
}
