/* The critical path and the wake-ups. The first route works them out, and the second is quick. */
#include "analysis/timeline/lane_reader.h"
#include "analysis/timeline/path_index.h"
#include "analysis/waits/waits.h"
#include "server/routes.h"

json_t *route_find_path(Request *request)
{
    timeline_wait(request->timeline);
    const PathIndex *index = path_index_build(request->report);
    return report_check(request->report, &request->error)
               ? json_pack("{sI}", "steps", (json_int_t)index->steps->count)
               : NULL;
}

/* The lane that stands for each thread, which is that of its states if it has one, or stream. */
typedef struct {
    KeySet keys;
    Array *lanes; /* const Lane * */
} Owners;

#define OWNER_KEY(group, stream) KEY_OF((group).kind, (group).global_id, (group).device, stream)

static void owners_clear(Owners *owners)
{
    key_set_clear(&owners->keys);
    array_unref(owners->lanes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Owners, owners_clear)

static Owners list_owners(const GPtrArray *lanes)
{
    Owners owners = {.lanes = array_new(sizeof(Lane *))};
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = lanes->pdata[i];
        const Lane **best = array_slot(
            owners.lanes, key_set_add(&owners.keys, OWNER_KEY(lane->group, lane->stream)));
        if (!*best || lane->kind == LANE_STATES)
            *best = lane;
    }
    return owners;
}

/* -1 if there is none. */
static int lane_of(const Owners *owners, Group group, gint64 stream)
{
    guint32 number = key_set_find(&owners->keys, OWNER_KEY(group, stream));
    return number == KEY_ABSENT || group.kind == GROUP_REPORT
               ? -1
               : (int)array_index(owners->lanes, const Lane *, number)->id;
}

static json_t *json_of_label(const Owners *owners, const PathLabel *label)
{
    return json_pack("{si ss so}", "lane", lane_of(owners, label->owner, label->stream), "kind",
                     time_kind_name(label->kind), "name", json_of_text(label->name ?: ""));
}

/* The steps that begin in one cell are sent as one, which is labelled as the longest of them. */
static json_t *json_of_steps(const PathIndex *index, const Grid *grid, const Owners *owners)
{
    g_autofree Bucket *buckets = g_new(Bucket, grid->count + 1);
    g_auto(KeySet) sent = {0};
    json_t *labels = json_array(), *steps = json_array();
    for (guint32 i = 0, count = track_buckets(index->steps, grid, buckets); i < count; i++) {
        const Bucket *bucket = &buckets[i];
        const PathLabel *label = &array_index(index->labels, PathLabel, bucket->largest_label);
        guint32 number = key_set_add(&sent, KEY_OF(bucket->largest_label));
        if (number == json_array_size(labels))
            json_array_append_new(labels, json_of_label(owners, label));
        json_array_append_new(
            steps, json_pack("[IIii]", (json_int_t)track_start(index->steps, bucket->first),
                             (json_int_t)track_end(index->steps, bucket->first + bucket->count - 1),
                             number, bucket->count));
    }
    return json_pack("{so so}", "labels", labels, "steps", steps);
}

static json_t *json_of_wakes(ArrowSample sample, const Owners *owners)
{
    g_autoptr(Array) arrows = sample.arrows;
    json_t *list = json_array();
    for (guint i = 0; i < arrows->len; i++) {
        const Arrow *arrow = &array_index(arrows, Arrow, i);
        int from = lane_of(owners, group_of_id(arrow->from.thread), -1),
            to = lane_of(owners, group_of_id(arrow->to.thread), -1);
        if (from >= 0 && to >= 0 && time_in_range(arrow->from.time) &&
            time_in_range(arrow->to.time))
            json_array_append_new(list, json_pack("[iIiIi]", from, (json_int_t)arrow->from.time, to,
                                                  (json_int_t)arrow->to.time, 0));
    }
    return json_pack("{ss sI so}", "name", "wake-ups", "total", (json_int_t)sample.total, "arrows",
                     list);
}

static const PathIndex *requested_path(Request *request)
{
    const PathIndex *index = path_index_find(request->report);
    if (!index)
        request_refuse(request, "findpath must be asked first");
    return request->error ? NULL : index;
}

json_t *route_path(Request *request)
{
    Grid grid = request_grid(request);
    g_autoptr(Array) groups = request_groups(request);
    const PathIndex *index = requested_path(request);
    if (!index)
        return NULL;
    g_auto(Owners) owners = list_owners(request->lanes);
    TimeWindow window = {grid.start, grid_edge(&grid, grid.count)};
    json_t *json = json_of_steps(index, &grid, &owners);
    json_object_set_new(
        json, "wakes",
        json_of_wakes(arrow_index_sample(index->wakes, window, groups, MAX_ARROWS), &owners));
    return json;
}

static const PathLabel *label_at(const PathIndex *index, guint32 step)
{
    return &array_index(index->labels, PathLabel, track_label(index->steps, step));
}

/* FALSE if either is off the path's ends. */
static gboolean are_one_turn(const PathIndex *index, guint32 step, guint32 other)
{
    return MAX(step, other) < index->steps->count &&
           label_at(index, step)->stream == label_at(index, other)->stream &&
           group_compare(&label_at(index, step)->owner, &label_at(index, other)->owner) == 0;
}

/* The step, or all of a thread's or stream's turn, that follows a time or leads up to it. */
json_t *route_path_step(Request *request)
{
    gint64 time = request_integer(request, "time", -TIME_LIMIT, TIME_LIMIT);
    int stride =
        request_choice(request, "direction", (const char *[]){"next", "previous", NULL}) ? -1 : 1;
    enum {
        BY_STEP,
        BY_TURN,
        BY_OTHER_TURN, /* past the one that the time is in */
    } by = request_choice(request, "by", (const char *[]){"step", "turn", "other-turn", NULL});
    const PathIndex *index = requested_path(request);
    if (!index)
        return NULL;
    const Track *steps = index->steps;
    guint32 first = stride > 0 ? track_first_visible(steps, time + 1) : track_seek(steps, time) - 1;
    while (by == BY_OTHER_TURN && are_one_turn(index, first - stride, first))
        first += stride;
    if (first >= steps->count)
        return json_pack("{sn}", "step");
    guint32 last = first, longest = first;
    for (guint32 next = first + stride; by != BY_STEP && are_one_turn(index, last, next);
         next += stride) {
        last = next;
        longest = track_event(steps, next).size > track_event(steps, longest).size ? next : longest;
    }
    g_auto(Owners) owners = list_owners(request->lanes);
    json_t *step = json_of_label(&owners, label_at(index, longest));
    json_object_update_new(step, json_pack("{sI sI sI}", "start",
                                           (json_int_t)track_start(steps, MIN(first, last)), "end",
                                           (json_int_t)track_end(steps, MAX(first, last)), "others",
                                           (json_int_t)(MAX(first, last) - MIN(first, last))));
    return json_pack("{so}", "step", step);
}
