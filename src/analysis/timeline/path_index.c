#include "analysis/timeline/path_index.h"

#include "analysis/timeline/event_sorter.h"
#include "analysis/timeline/lane_set.h"
#include "analysis/waits/names.h"
#include "report/read/archives.h"

typedef struct {
    Namer namer;
    Groups labels;
    TrackBuilder *steps;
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

/* Messages and launches have arrows of their own. */
static ArrowIndex *index_wakes(const Waits *waits)
{
    /* Each lasts from the wake-up to the wait's end. Its label is the waker, its row the woken. */
    g_autoptr(EventSorter) sorter = event_sorter_new(TRACK_SPANS, 1);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        foreach(const Wait, wait, waits_thread(waits, number)->waits)
        {
            if (wait_was_woken(wait) && wait->kind != TIME_GPU && wait->kind != TIME_MPI &&
                time_in_range(wait->wake) && time_in_range(wait->end))
                event_sorter_add(
                    sorter, 0,
                    (Event){wait->wake, (double)(wait->end - wait->wake), wait->cause, number});
        }
    }
    event_sorter_finish(sorter);

    ArrowIndex *index = arrow_index_new();
    g_auto(EventMerge) wakes = {0};
    event_merge_take(&wakes, sorter, 0, 0);
    for (Event wake; event_merge_next(&wakes, &wake);)
        arrow_index_add(index, &(Arrow){{waits_thread(waits, wake.label)->id, wake.start},
                                        {waits_thread(waits, wake.row)->id, event_end(&wake)}});
    arrow_index_finish(index);
    return index;
}

static PathIndex *index_new(Report *report, Archive *archive)
{
    return g_memdup2(&(PathIndex){.report = report, .pool = block_pool_new(), archive},
                     sizeof(PathIndex));
}

static void index_free(PathIndex *index)
{
    array_unref(index->labels);
    array_unref(index->sources);
    arrow_index_free(index->wakes);
    block_pool_free(index->pool);
    archive_close(index->archive);
    g_free(index);
}

static PathIndex *index_path(Report *report)
{
    const Waits *waits = report_waits(report);
    Builder builder = {namer_init(waits), groups_init(sizeof(PathLabel), NULL),
                       track_builder_new(TRACK_SPANS)};
    g_autoptr(CriticalPath) path = critical_path(waits, ALL_TIME);
    PathReader reader = {path};
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = path_step(&reader, i);
        add_step(&builder, &step);
    }
    if (builder.last.size > 0)
        track_add(builder.steps, builder.last);
    g_clear_pointer(&path, critical_path_free);
    PathIndex *index = index_new(report, NULL);
    index->steps = track_finish(builder.steps, index->pool);
    index->labels = array_ref(builder.labels.records);
    index->sources = array_ref(waits->sources);
    namer_clear(&builder.namer);
    groups_clear(&builder.labels);
    index->wakes = index_wakes(waits);
    return index;
}

static void transfer_index(Archive *archive, void *data)
{
    PathIndex *index = data;
    archive_track_sizes(archive, index->pool, &index->steps);
    archive_track_content(archive, index->steps);
    archive_arrow_index(archive, &index->wakes);
    archive_copy(archive, &index->labels, sizeof(PathLabel));
    foreach(PathLabel, label, index->labels) archive_name(archive, index->report, &label->name);
    archive_wait_sources(archive, index->report, &index->sources);
}

static PathIndex *read_index(Report *report, Archive *archive)
{
    PathIndex *index = index_new(report, archive);
    transfer_index(archive, index);
    return index;
}

static PathIndex *load_index(Report *report)
{
    g_autofree char *kind = timeline_archive_kind(report, "critical path");
    Archive *archive = report_archive_open(report, kind);
    if (archive) {
        PathIndex *kept = read_index(report, archive);
        if (wait_sources_are_current(report, kept->sources))
            return kept;
        index_free(kept);
    }
    PathIndex *built = index_path(report);
    report_drop_bulky_caches(report);
    if (!(archive = report_archive_create(report, kind, transfer_index, built)))
        return built;
    index_free(built);
    return read_index(report, archive);
}

static void *new_holder(Report *report G_GNUC_UNUSED)
{
    return g_new0(PathIndex *, 1);
}

static void free_holder(void *holder)
{
    g_clear_pointer((PathIndex **)holder, index_free);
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
    if (!path_index_find(report))
        g_atomic_pointer_set(holder_of(report), load_index(report));
    return path_index_find(report);
}
