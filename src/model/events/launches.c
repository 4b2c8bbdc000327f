#include "model/events/launches.h"

#include "base/containers/arrays.h"
#include "base/parallel.h"

enum {
    MIN_BLOCKS_PER_PART = 32,
    LAUNCHES_PER_LEAF = 16,
};

LaunchScan launch_scan_init(Report *report, TimeWindow window)
{
    LaunchScan scan = {report_gpu_work(report), array_new(sizeof(guint32))};
    const Array *reaches = scan.work->launch_reaches;
    for (guint32 block = 0; block < reaches->len; block++) {
        LaunchReach reach = array_index(reaches, LaunchReach, block);
        if (reach.start <= window.end && reach.end >= window.start)
            array_add(scan.blocks, block);
    }
    scan.end_block = scan.blocks->len;
    return scan;
}

void launch_scan_clear(LaunchScan *scan)
{
    array_unref(scan->blocks);
}

guint launch_scan_part_count(const LaunchScan *scan)
{
    guint parts = scan->blocks->len / MIN_BLOCKS_PER_PART;
    return parts > 1 ? MIN(parts, g_get_num_processors()) : 1;
}

typedef struct {
    const LaunchScan *whole;
    guint part_count;
    void (*work)(LaunchScan *part, guint index, void *data);
    void *data;
} ParallelScan;

static void scan_part(guint index, void *data)
{
    const ParallelScan *job = data;
    size_t count = job->whole->blocks->len;
    LaunchScan part = {job->whole->work, job->whole->blocks, count * index / job->part_count,
                       count * (index + 1) / job->part_count};
    job->work(&part, index, job->data);
}

void launch_scan_in_parallel(const LaunchScan *scan,
                             void (*work)(LaunchScan *part, guint index, void *data), void *data)
{
    ParallelScan job = {scan, launch_scan_part_count(scan), work, data};
    run_in_parallel(job.part_count, scan_part, &job);
}

struct LaunchIndex {
    Groups threads; /* ThreadLaunches */
};

typedef struct {
    const GpuWork *work;
    LaunchIndex *index;
    TimeWindow time;
    Lists *parts;
    guint part_count;
} Listing;

static void list_part(LaunchScan *scan, guint index, void *data)
{
    const Listing *listing = data;
    for (GpuOperation operation; launch_scan_next(scan, &operation);) {
        const CudaCall *call = operation.call;
        if (call->start < listing->time.start || call->start > listing->time.end)
            continue;
        guint32 duration = MIN(time_between(operation.start, operation.end), LONG_OPERATION);
        guint32 task = operation.task - (const GpuTask *)scan->work->tasks->data;
        *(Launch *)array_extend(lists_get(&listing->parts[index], &call->thread, 1), 1) =
            (Launch){call->start, operation.start, duration,
                     duration == LONG_OPERATION ? operation.position : task};
    }
}

static inline TimeWindow covering(TimeWindow a, TimeWindow b)
{
    return (TimeWindow){MIN(a.start, b.start), MAX(a.end, b.end)};
}

static inline TimeWindow extent_one_by_one(const ThreadLaunches *thread, size_t first, size_t end)
{
    TimeWindow extent = {G_MAXINT64, G_MININT64};
    for (size_t i = first; i < end; i++) {
        GpuOperation operation = launched_operation(thread, i);
        extent = covering(extent, (TimeWindow){operation.start, operation.end});
    }
    return extent;
}

/* The leaves come last. */
static void build_extents(ThreadLaunches *thread)
{
    size_t count = thread->launches->len / LAUNCHES_PER_LEAF;
    thread->extents = array_set_size(array_sized_new(sizeof(TimeWindow), 2 * count), 2 * count);
    TimeWindow *extents = (TimeWindow *)thread->extents->data;
    for (size_t i = 0; i < count; i++)
        extents[count + i] =
            extent_one_by_one(thread, i * LAUNCHES_PER_LEAF, (i + 1) * LAUNCHES_PER_LEAF);
    for (size_t i = count; i-- > 1;)
        extents[i] = covering(extents[2 * i], extents[2 * i + 1]);
}

static void index_thread(guint number, void *data)
{
    const Listing *listing = data;
    const Groups *threads = &listing->index->threads;
    ThreadLaunches *thread = &array_index(threads->records, ThreadLaunches, number);
    for (guint i = 0; i < listing->part_count; i++) {
        Lists *part = &listing->parts[i];
        guint32 own = key_set_find(&part->keys, key_set_key(&threads->keys, number), 1);
        if (own == KEY_ABSENT)
            continue;
        Array *launches = g_steal_pointer(&array_index(part->all, Array *, own));
        sort_by_time(launches);
        if (thread->launches)
            array_merge_by_time(thread->launches, launches);
        else
            thread->launches = launches;
    }
    thread->work = listing->work;
    array_trim(thread->launches);
    build_extents(thread);
}

static void thread_clear(void *data)
{
    ThreadLaunches *thread = data;
    array_unref(thread->launches);
    array_unref(thread->extents);
}

LaunchIndex *launch_index_new(Report *report, TimeWindow time)
{
    LaunchIndex *index = g_new(LaunchIndex, 1);
    index->threads = groups_init(sizeof(ThreadLaunches), thread_clear);
    g_auto(LaunchScan) scan = launch_scan_init(report, time);
    guint count = launch_scan_part_count(&scan);
    g_autofree Lists *parts = g_new(Lists, count);
    for (guint i = 0; i < count; i++)
        parts[i] = lists_init(sizeof(Launch));
    Listing listing = {scan.work, index, time, parts, count};
    launch_scan_in_parallel(&scan, list_part, &listing);

    for (guint i = 0; i < count; i++) {
        for (guint32 thread = 0; thread < parts[i].keys.count; thread++)
            groups_get(&index->threads, key_set_key(&parts[i].keys, thread), 1);
    }
    run_in_turns(index->threads.records->len, index_thread, &listing);
    for (guint i = 0; i < count; i++)
        lists_clear(&parts[i]);
    return index;
}

void launch_index_free(LaunchIndex *index)
{
    if (!index)
        return;
    groups_clear(&index->threads);
    g_free(index);
}

const ThreadLaunches *launches_of_thread(const LaunchIndex *index, gint64 thread)
{
    return groups_find(&index->threads, &thread, 1);
}

TimeWindow launches_extent(const ThreadLaunches *thread, guint first, guint end)
{
    size_t low = ((size_t)first + LAUNCHES_PER_LEAF - 1) / LAUNCHES_PER_LEAF,
           high = end / LAUNCHES_PER_LEAF, leaf_count = thread->extents->len / 2;
    if (low >= high)
        return extent_one_by_one(thread, first, end);
    TimeWindow extent = covering(extent_one_by_one(thread, first, low * LAUNCHES_PER_LEAF),
                                 extent_one_by_one(thread, high * LAUNCHES_PER_LEAF, end));
    for (low += leaf_count, high += leaf_count; low < high; low /= 2, high /= 2) {
        if (low % 2)
            extent = covering(extent, array_index(thread->extents, TimeWindow, low++));
        if (high % 2)
            extent = covering(extent, array_index(thread->extents, TimeWindow, --high));
    }
    return extent;
}
