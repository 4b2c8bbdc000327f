#include "analysis/timeline/path_index.h"

#include "analysis/timeline/lane_reader.h"
#include "analysis/waits/names.h"

typedef struct {
    Namer namer;
    Groups labels;
    Track *steps;
    Event last; /* not yet in `steps`, since the next may extend it */
} Builder;

static void add_event(Builder *builder, PathLabel label, gint64 start, gint64 end)
{
    if (start >= end || !time_in_range(start) || !time_in_range(end))
        return;
    guint32 number =
        key_set_add(&builder->labels.keys, KEY_OF(label.owner.global_id, label.owner.device,
                                                  label.stream, label.kind, (gintptr)label.name));
    *(PathLabel *)array_slot(builder->labels.records, number) = label;
    Event *last = &builder->last;
    if (last->size > 0 && (last->label != number || event_end(last) != start)) {
        track_add(builder->steps, *last);
        last->size = 0;
    }
    *last =
        (Event){last->size > 0 ? last->start : start, last->size + (double)(end - start), number};
}

/* Each sample names the time that is nearer to it than to another. */
static void add_computing(Builder *builder, const WaitingThread *thread, const PathStep *step,
                          PathLabel label)
{
    const Sample *samples = (const Sample *)thread->samples->data;
    guint first = thread_first_sample(thread, step->start),
          end = thread_first_sample(thread, step->end);
    gint64 start = step->start;
    for (guint i = first; i < end; i++) {
        gint64 until =
            i + 1 < end ? samples[i].time + (samples[i + 1].time - samples[i].time) / 2 : step->end;
        label.name = name_of_sample(&builder->namer, &samples[i]);
        add_event(builder, label, start, until);
        start = until;
    }
    add_event(builder, label, start, step->end);
}

static void add_step(Builder *builder, const PathStep *step)
{
    const WaitingThread *thread =
        step->thread == NOBODY ? NULL : waits_thread(builder->namer.waits, step->thread);
    PathLabel label = {.stream = -1, step->kind};
    if (thread) {
        label.owner = group_of_id(thread->id);
    } else if (step->operation.task) {
        label.owner = group_of_gpu(step->operation.task->process, step->operation.task->device);
        label.stream = step->operation.task->stream;
    }
    if (thread && step->kind == TIME_CPU) {
        add_computing(builder, thread, step, label);
        return;
    }
    label.name = name_of_step(&builder->namer, step);
    add_event(builder, label, step->start, step->end);
}

typedef struct {
    gint64 time;
    guint32 thread, position; /* of the wait that it ended */
} Wake;

/* Messages and launches have arrows of their own. */
static ArrowIndex *index_wakes(const Waits *waits)
{
    g_autoptr(Array) wakes = array_new(sizeof(Wake));
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const Array *own = waits_thread(waits, number)->waits;
        for (guint32 i = 0; i < own->len; i++) {
            const Wait *wait = &array_index(own, Wait, i);
            if (wait_was_woken(wait) && wait->kind != TIME_GPU && wait->kind != TIME_MPI)
                array_append(wakes, &(Wake){wait->wake, number, i}, 1);
        }
    }
    sort_by_time(wakes);

    ArrowIndex *index = arrow_index_new();
    foreach(const Wake, wake, wakes)
    {
        const WaitingThread *thread = waits_thread(waits, wake->thread);
        const Wait *wait = &array_index(thread->waits, Wait, wake->position);
        arrow_index_add(index, &(Arrow){{waits_thread(waits, wait->cause)->id, wait->wake},
                                        {thread->id, wait->end}});
    }
    arrow_index_finish(index);
    return index;
}

static PathIndex *index_path(const Waits *waits)
{
    Builder builder = {namer_init(waits), groups_init(sizeof(PathLabel), NULL),
                       track_new(TRACK_SPANS)};
    g_autoptr(CriticalPath) path = critical_path(waits, ALL_TIME);
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = critical_path_step(path, i);
        add_step(&builder, &step);
    }
    if (builder.last.size > 0)
        track_add(builder.steps, builder.last);
    track_finish(builder.steps);
    PathIndex *index = g_new0(PathIndex, 1);
    index->steps = builder.steps;
    index->labels = array_ref(builder.labels.records);
    namer_clear(&builder.namer);
    groups_clear(&builder.labels);
    return index;
}

static void *new_holder(Report *report G_GNUC_UNUSED)
{
    return g_new0(PathIndex *, 1);
}

static void free_holder(void *holder)
{
    PathIndex *index = *(PathIndex **)holder;
    if (index) {
        track_free(index->steps);
        array_unref(index->labels);
        arrow_index_free(index->wakes);
    }
    g_free(index);
    g_free(holder);
}

static PathIndex **holder_of(Report *report)
{
    static const ReportCache cache = {new_holder, free_holder};
    return (PathIndex **)report_cached(report, &cache);
}

const PathIndex *path_index_find(Report *report)
{
    return g_atomic_pointer_get(holder_of(report));
}

const PathIndex *path_index_build(Report *report)
{
    if (!path_index_find(report)) {
        PathIndex *index = index_path(report_waits(report));
        index->wakes = index_wakes(report_waits(report));
        report_drop_bulky_caches(report);
        g_atomic_pointer_set(holder_of(report), index);
    }
    return path_index_find(report);
}
