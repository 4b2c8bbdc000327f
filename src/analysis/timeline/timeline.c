#include "analysis/timeline/timeline.h"

#include <string.h>

#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "base/parallel.h"

struct Timeline {
    Report *report;
    GThread *indexer;
    ReadProgress progress;

    GMutex lock;
    GCond completed;
    LaneList published; /* replaced, never changed */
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

void lane_list_clear(LaneList *list)
{
    g_ptr_array_unref(list->lanes);
    lane_set_unref(list->owner);
}

static void publish(Timeline *timeline, LaneSet *set)
{
    GPtrArray *lanes = g_ptr_array_new();
    g_ptr_array_extend(lanes, set->lanes, NULL, NULL);
    g_auto(LaneList) earlier = timeline->published;
    TimeWindow extent = set->archive ? set->extent : timeline->extent;
    for (guint id = earlier.owner == set ? earlier.lanes->len : 0; id < lanes->len; id++) {
        Lane *lane = lanes->pdata[id];
        lane->id = id;
        lane->tables = (const TimedTable *)report_timed_tables(timeline->report)->data;
        for (guint i = 0; !set->archive && i < lane->tracks->len; i++)
            widen(&extent, lane_track(lane, i));
    }
    g_mutex_lock(&timeline->lock);
    timeline->published = (LaneList){lanes, lane_set_ref(set)};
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
    Lane *lane;
    GPtrArray *tracks;
    BlockPool *pool;
} Members;

static void add_member(Groups *groups, LaneSet *set, const UsageKind *kind, Group group,
                       const Lane *lane)
{
    Members *members = groups_get(groups, KEY_OF(group.kind, group.global_id, group.device));
    if (!members->lane) {
        *members =
            (Members){lane_new(group, LANE_USAGE, kind->title, NULL), g_ptr_array_new(), set->pool};
        members->lane->unit = kind->unit;
    }
    g_ptr_array_add(members->tracks, lane->tracks->pdata[0]);
}

static void sum_members(guint number, void *groups)
{
    const Members *members = &array_index((Array *)groups, Members, number);
    members->lane->usage = usage_new(members->tracks, members->pool);
    members->lane->high = usage_ceiling(members->lane->usage);
}

/* FALSE if no lane counts. */
static gboolean add_usage_lanes(LaneSet *set, const UsageKind *kind)
{
    g_auto(Groups) groups = groups_init(sizeof(Members), NULL);
    for (guint i = 0; i < set->lanes->len; i++) {
        const Lane *lane = set->lanes->pdata[i];
        if (!kind->counts(lane))
            continue;
        Group group =
            lane->group.kind == kind->group_kind ? lane->group : group_parent(lane->group);
        add_member(&groups, set, kind, (Group){GROUP_REPORT}, lane);
        add_member(&groups, set, kind, group, lane);
    }
    run_in_turns(groups.records->len, sum_members, groups.records);
    foreach(const Members, members, groups.records) g_ptr_array_add(set->lanes, members->lane);
    return groups.records->len > 0;
}

/* Publishes the lanes as they come. */
static LaneSet *read_lanes(Timeline *timeline)
{
    LaneSet *set = lane_set_new(timeline->report);
    ReadProgress *progress = &timeline->progress;
    const Array *all = report_timed_tables(timeline->report);
    const TimedTable *tables = (const TimedTable *)all->data, *end = tables + all->len;
    gboolean has_cpu_use = FALSE;
    for (const TimedTable *first = tables, *next; first < end && !progress->cancelled;
         first = next) {
        for (next = first; next < end && strcmp(next->label, first->label) == 0;)
            next++;
        if (first->shape == TIMED_SWITCH) {
            read_state_lanes(set, first, progress);
            has_cpu_use = add_usage_lanes(set, &cpu_use);
        } else if (first->shape == TIMED_SAMPLE) {
            read_sample_lanes(set, first, progress);
        } else if (first->shape == TIMED_PRESENT) {
            read_present_lanes(set, progress);
        } else {
            read_table_lanes(set, first, next - first, progress);
        }
        publish(timeline, set);
    }
    if (progress->cancelled)
        return set;
    if (!has_cpu_use)
        add_usage_lanes(set, &activity);
    add_usage_lanes(set, &gpu_use);
    publish(timeline, set);
    read_gil_lanes(set);
    set->events_read = progress->events_read;
    set->events_out_of_range = progress->events_out_of_range;
    set->has_python = report_shows_python_frames(timeline->report);
    publish(timeline, set);
    set->extent = timeline->extent;
    return set;
}

static void *build_index(void *data)
{
    Timeline *timeline = data;
    g_autoptr(LaneSet) stored = lane_set_open(timeline->report);
    if (!stored) {
        g_autoptr(LaneSet) set = read_lanes(timeline);
        /* Going over to the stored lanes leaves the memory to the analyses. */
        stored = timeline->progress.cancelled ? NULL : lane_set_store(set);
    }
    if (stored) {
        timeline->progress.events_read = stored->events_read;
        timeline->progress.events_out_of_range = stored->events_out_of_range;
        publish(timeline, stored);
    }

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
    timeline->published = (LaneList){g_ptr_array_new(), lane_set_new(report)};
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
    lane_list_clear(&timeline->published);
    g_cond_clear(&timeline->completed);
    g_mutex_clear(&timeline->lock);
    g_free(timeline);
}

TimelineStatus timeline_status(Timeline *timeline)
{
    g_mutex_lock(&timeline->lock);
    TimelineStatus status = {.is_complete = timeline->is_complete,
                             .lane_count = timeline->published.lanes->len,
                             .events_read = timeline->progress.events_read,
                             .events_out_of_range = timeline->progress.events_out_of_range,
                             .bounds = timeline->extent,
                             .has_python =
                                 timeline->is_complete && timeline->published.owner->has_python};
    g_mutex_unlock(&timeline->lock);
    if (status.bounds.start > status.bounds.end)
        status.bounds = (TimeWindow){0, 0};
    return status;
}

LaneList timeline_lanes(Timeline *timeline)
{
    g_mutex_lock(&timeline->lock);
    const LaneList *published = &timeline->published;
    LaneList list = {g_ptr_array_ref(published->lanes), lane_set_ref(published->owner)};
    g_mutex_unlock(&timeline->lock);
    return list;
}
