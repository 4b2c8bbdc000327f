/* Adds up the critical path by name. Samples say which functions its CPU time went to. */
#include "analysis/waits/names.h"
#include "analysis/waits/sync_index.h"
#include "model/events/nvtx_ranges.h"

enum {
    RANGE_LOOKS = 20000,
};

typedef struct {
    gint64 time;
    double weight, weight_given;
    gint64 time_given;
} ThreadTotal;

typedef struct {
    guint32 thread;
    const char *function;
    double weight;
} FunctionTotal;

typedef struct {
    const Waits *waits;
    Groups shares;
    Groups threads;
    Groups functions;
    gint64 range_step;
    NvtxRanges *ranges; /* those that are open at a look; NULL if the file has none */
} Tally;

static void add_share(Tally *tally, TimeKind kind, const char *name, gint64 time)
{
    if (time <= 0)
        return;
    PathShare *share = groups_get(&tally->shares, KEY_OF(kind, (gintptr)name));
    *share = (PathShare){share->time + time, kind, name};
}

static void add_unsampled(Tally *tally, const WaitingThread *thread, gint64 time)
{
    Report *report = tally->waits->report;
    const char *process = report_process_name(report, thread->id);
    const char *name = process ? report_intern_printf(report, "[not sampled, in %s]", process)
                               : report_intern(report, "[not sampled]");
    add_share(tally, thread->history ? TIME_CPU : TIME_UNATTRIBUTED, name, time);
}

/* A step is cut into pieces of this length, and each is named by a look at its middle. */
static gint64 look_length(const Tally *tally, const PathStep *step, gint64 start)
{
    return MIN(step->end - start, tally->range_step);
}

static gboolean is_open_at_a_look(gint64 thread, gint64 start, gint64 end, void *looks)
{
    const SyncEvent *look =
        sync_index_last(looks, (SyncKey){thread}, saturating_add(end, -1), NOBODY);
    return look && look->time >= start;
}

static NvtxRanges *read_ranges_on_path(const Tally *tally, const CriticalPath *path)
{
    if (!report_has_rows(tally->waits->report, "NVTX_EVENTS"))
        return NULL;
    g_auto(SyncIndex) looks = sync_index_init();
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = critical_path_step(path, i);
        const WaitingThread *thread =
            step.kind == TIME_CPU ? waits_thread(tally->waits, step.thread) : NULL;
        if (!thread || thread->samples->len)
            continue;
        for (gint64 start = step.start, time; start < step.end; start += time) {
            time = look_length(tally, &step, start);
            sync_index_add(&looks, (SyncKey){thread->id}, (SyncEvent){start + time / 2});
        }
    }
    sync_index_sort(&looks);
    return looks.events->len ? nvtx_ranges_read(tally->waits->report, is_open_at_a_look, &looks)
                             : NULL;
}

/* Without samples, the program's own ranges are the best that there is. */
static void add_by_ranges(Tally *tally, const PathStep *step)
{
    const WaitingThread *thread = waits_thread(tally->waits, step->thread);
    for (gint64 start = step->start, time; start < step->end; start += time) {
        time = tally->ranges ? look_length(tally, step, start) : step->end - start;
        const NvtxRange *range =
            tally->ranges ? nvtx_range_at(tally->ranges->ranges, thread->id, start + time / 2)
                          : NULL;
        if (range)
            add_share(tally, TIME_CPU, range->label->full_name, time);
        else
            ((ThreadTotal *)groups_get(&tally->threads, KEY_OF(step->thread)))->time += time;
    }
}

static void add_by_samples(Tally *tally, const PathStep *step, Namer *namer)
{
    const WaitingThread *thread = waits_thread(tally->waits, step->thread);
    ThreadTotal *total = groups_get(&tally->threads, KEY_OF(step->thread));
    total->time += step->end - step->start;
    for (guint i = thread_first_sample(thread, step->start); i < thread->samples->len; i++) {
        const Sample *sample = &g_array_index(thread->samples, Sample, i);
        if (sample->time >= step->end)
            break;
        const char *name = name_of_sample(namer, sample);
        FunctionTotal *function =
            groups_get(&tally->functions, KEY_OF(step->thread, (gintptr)name));
        *function = (FunctionTotal){step->thread, name, function->weight + sample->weight};
        total->weight += sample->weight;
    }
}

static void share_out_cpu_time(Tally *tally)
{
    foreach(const FunctionTotal, function, tally->functions.records)
    {
        ThreadTotal *total = groups_get(&tally->threads, KEY_OF(function->thread));
        gint64 whole = waits_sampled_time(tally->waits, total->weight, total->time);
        total->weight_given += function->weight;
        gint64 due = total->weight_given >= total->weight
                         ? whole
                         : (gint64)((double)whole * total->weight_given / total->weight);
        due = CLAMP(due, total->time_given, whole);
        add_share(tally, TIME_CPU, function->function, due - total->time_given);
        total->time_given = due;
    }
    for (guint32 i = 0; i < tally->threads.records->len; i++) {
        const ThreadTotal *total = &g_array_index(tally->threads.records, ThreadTotal, i);
        guint32 thread = (guint32)*key_set_key(&tally->threads.keys, i);
        add_unsampled(tally, waits_thread(tally->waits, thread), total->time - total->time_given);
    }
}

static int compare_shares(const void *left, const void *right)
{
    const PathShare *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->kind, b->kind) ?: strcmp(a->name, b->name);
}

GArray *critical_path_shares(const Waits *waits, const CriticalPath *path)
{
    Tally tally = {waits, groups_init(sizeof(PathShare), NULL),
                   groups_init(sizeof(ThreadTotal), NULL), groups_init(sizeof(FunctionTotal), NULL),
                   waits->end / RANGE_LOOKS + 1};
    tally.ranges = read_ranges_on_path(&tally, path);
    g_auto(Namer) namer = namer_init(waits);
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = critical_path_step(path, i);
        if (step.kind != TIME_CPU)
            add_share(&tally, step.kind, name_of_step(&namer, &step), step.end - step.start);
        else if (waits_thread(waits, step.thread)->samples->len)
            add_by_samples(&tally, &step, &namer);
        else
            add_by_ranges(&tally, &step);
    }
    share_out_cpu_time(&tally);
    GArray *shares = g_array_ref(tally.shares.records);
    sort_array(shares, compare_shares);
    groups_clear(&tally.shares);
    groups_clear(&tally.threads);
    groups_clear(&tally.functions);
    g_clear_pointer(&tally.ranges, nvtx_ranges_free);
    return shares;
}
