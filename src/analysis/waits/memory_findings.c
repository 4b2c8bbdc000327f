#include "analysis/waits/memory_findings.h"

#include "model/lacks/lacks.h"
#include "model/profiles/heap.h"

enum {
    /* Growth is told from when the process last had this part of its final size. */
    FIRST_PART = 10,
    NEAR_LIMIT_PERCENT = 90,
    /* Swap explains major faults if it held at least this much for each. */
    SWAPPED_FOR_EACH_FAULT = 256,
};

/* The last one by `time` at which the process had memory, or NULL. */
static const MemoryReading *reading_at(const Array *readings, gint64 time)
{
    for (guint i = first_at_time(readings, time + 1); i--;) {
        if (array_index(readings, MemoryReading, i).resident)
            return &array_index(readings, MemoryReading, i);
    }
    return NULL;
}

static gint64 size_of(const MemoryReading *reading)
{
    return reading->resident + reading->swapped;
}

static gboolean lives_at(const Array *readings, const MemoryReading *reading, gint64 time)
{
    const MemoryReading *last = &array_index(readings, MemoryReading, readings->len - 1);
    return reading && (last->resident || last->time >= time);
}

static Growth growth_until(Report *report, gint64 process, gint64 time)
{
    const Array *readings = report_memory_readings(report, process);
    const MemoryReading *last = reading_at(readings, time), *first = last;
    if (!last)
        return (Growth){0};
    for (const MemoryReading *each = last; each > (const MemoryReading *)readings->data &&
                                           size_of(first) > size_of(last) / FIRST_PART;) {
        each--;
        first = size_of(each) < size_of(first) - size_of(first) / 100 ? each : first;
    }
    return (Growth){process, size_of(first), size_of(last), {first->time, time}};
}

/* Memory becomes resident where it is first touched. */
static const char *function_faulting_most(const Waits *waits, const Growth *growth)
{
    g_auto(Namer) namer = namer_init(waits);
    g_auto(Groups) counts = groups_init(sizeof(double), NULL);
    const char *most = NULL;
    double largest = 0, all = 0;
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (global_id_process(thread->id) != growth->process || !thread->faults)
            continue;
        foreach(const PageFaults, faults, thread->faults)
        {
            if (!window_overlap(growth->during, faults->start, faults->end))
                continue;
            guint first = thread_first_sample(thread, faults->start),
                  end = thread_first_sample(thread, faults->end);
            for (guint i = first; i < end; i++) {
                const char *name = name_of_sample(&namer, &array_index(thread->samples, Sample, i));
                double *count = groups_get(&counts, KEY_OF((gintptr)name));
                *count += (double)faults->minor / (end - first);
                most = *count > largest ? name : most;
                largest = MAX(largest, *count);
            }
            all += first < end ? (double)faults->minor : 0;
        }
    }
    return largest > all / 2 ? most : NULL;
}

static void find_holder(Report *report, Growth *growth)
{
    g_autoptr(Heap) heap =
        heap_new(report, HEAP_OF_PROCESSES, (ProfileQuery){{G_MININT64, growth->during.end}});
    g_autoptr(Array) places = heap_places(heap, BY_MODULE | BY_FUNCTION, TRUE);
    foreach(const HeapPlace, place, places)
    {
        if (place->frame && global_id_process(place->thread) == growth->process &&
            place->totals.at_end.bytes > growth->held) {
            growth->holder = frame_label(report, place->frame);
            growth->held = place->totals.at_end.bytes;
        }
    }
}

static void find_functions(const Waits *waits, Growth *growth)
{
    if (has_grown(growth))
        growth->function = function_faulting_most(waits, growth);
    if (growth->process && report_has_rows(waits->report, "WEFT_HEAP_CHANGES"))
        find_holder(waits->report, growth);
}

/* Of the processes that are alive on the host of `near` at `time`, other than `except`. */
static Growth largest_growth(Report *report, gint64 time, gint64 near, gint64 except)
{
    Growth largest = {0};
    foreach(const gint64, process, report_processes_with_readings(report))
    {
        const Array *readings = report_memory_readings(report, *process);
        if (*process == except || global_id_host(*process) != global_id_host(near) ||
            !lives_at(readings, reading_at(readings, time), time))
            continue;
        Growth growth = growth_until(report, *process, time);
        if (growth.to - growth.from > largest.to - largest.from)
            largest = growth;
    }
    return largest;
}

/* A page cache fills any limit, so the processes themselves must hold much of it. */
static const CgroupMemory *ends_at_limit(Report *report, gint64 end, gint64 *largest)
{
    gint64 most = 0, together = 0;
    foreach(const gint64, process, report_processes_with_readings(report))
    {
        const Array *readings = report_memory_readings(report, *process);
        const MemoryReading *last = reading_at(readings, end);
        if (!lives_at(readings, last, end))
            continue;
        together = saturating_add(together, last->resident);
        *largest = last->resident > most ? *process : *largest;
        most = MAX(most, last->resident);
    }
    const Array *cgroup = most ? report_cgroup_memory(report, *largest) : NULL;
    const CgroupMemory *last =
        cgroup && cgroup->len ? &array_index(cgroup, CgroupMemory, cgroup->len - 1) : NULL;
    return last && last->limit && last->used >= last->limit / 100 * NEAR_LIMIT_PERCENT &&
                   together >= last->limit / 2
               ? last
               : NULL;
}

OutOfMemory find_out_of_memory(const Waits *waits, TimeWindow window)
{
    Report *report = waits->report;
    OutOfMemory found = {0};
    foreach(const OomKill, kill, report_oom_kills(report))
    {
        if (!window_has_event(window, kill->process, kill->time, kill->time))
            continue;
        found.kill = found.kill ?: kill;
        found.kill_count++;
    }
    gint64 process = found.kill ? found.kill->process : 0;
    gint64 time = found.kill ? found.kill->time : waits->end;
    if (!found.kill && window.end >= waits->end && report_has_rows(report, "WEFT_CGROUP_MEMORY") &&
        lacks_have(report_lacks(report), LACK_PARTIAL))
        found.at_limit = ends_at_limit(report, time, &process);
    if (!found.kill && !found.at_limit)
        return found;

    found.victim = growth_until(report, process, time);
    Growth other = largest_growth(report, time, process, process);
    if (has_grown(&other) && other.to - other.from > found.victim.to - found.victim.from)
        found.other = other;
    find_functions(waits, &found.victim);
    find_functions(waits, &found.other);
    return found;
}

#define FOR_SWAPPING "%s waits for memory to come back from swap. Use less, or give it more."
#define FOR_A_LOW_LIMIT \
    "%s reads pages from storage while its cgroup is at its memory limit. Use less memory, or " \
    "raise the limit."

static gint64 most_swapped(Report *report, gint64 global_id, TimeWindow window)
{
    gint64 most = 0;
    foreach(const MemoryReading, reading, report_memory_readings(report, global_id))
    {
        if (reading->time <= window.end)
            most = reading->time < window.start ? reading->swapped : MAX(most, reading->swapped);
    }
    return most;
}

static gint64 limit_that_was_met(Report *report, gint64 global_id, TimeWindow window)
{
    foreach(const CgroupMemory, reading, report_cgroup_memory(report, global_id))
    {
        if (reading->hits && window_touches(window, reading->time, reading->time))
            return reading->limit;
    }
    return 0;
}

void adapt_advice_to_memory(Array *list, const Waits *waits, TimeWindow window)
{
    foreach(Advice, advice, list)
    {
        const PathShare *share = &advice->share;
        if (share->kind != TIME_PAGE_FAULT || !share_has_major_faults(share) ||
            share->thread == NOBODY)
            continue;
        gint64 thread = waits_thread(waits, share->thread)->id;
        gint64 swapped = most_swapped(waits->report, thread, window);
        advice->memory_limit = limit_that_was_met(waits->report, thread, window);
        if (swapped && (double)swapped >= share->major_faults * SWAPPED_FOR_EACH_FAULT) {
            advice->text = FOR_SWAPPING;
            advice->swapped = swapped;
        } else if (advice->memory_limit) {
            advice->text = FOR_A_LOW_LIMIT;
        }
    }
}
