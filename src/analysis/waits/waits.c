#include "analysis/waits/gather.h"
#include "base/parallel.h"
#include "model/mpi/messages.h"
#include "model/processes/processes.h"
#include "model/profiles/hexagon_paths.h"
#include "model/stacks/sampling.h"
#include "report/enums.h"

enum {
    /* Samples may stand for less than a thread's time by this many periods, and this share. */
    SLACK_PERIODS = 5,
    SLACK_PERCENT = 15,
};

/* Times from a file can be anything; these can be added and subtracted. */
#define SANE(time) CLAMP(time, -(G_MAXINT64 / 4), G_MAXINT64 / 4)

const char *time_kind_name(TimeKind kind)
{
#define TIME_KIND_NAME(id, name) name,
    static const char *const names[] = {TIME_KINDS(TIME_KIND_NAME)};
    return names[kind];
}

const char *waits_program_name(const Waits *waits, gint64 global_id)
{
    Report *report = waits->report;
    gint64 rank = report_rank(report, global_id);
    if (rank >= 0)
        return report_intern_printf(report, "rank %jd", (intmax_t)rank);
    return report_process_label(report, global_id);
}

guint32 gather_thread(Waits *waits, gint64 global_tid)
{
    guint32 number = key_set_add(&waits->numbers, &global_tid, 1);
    if (number == waits->threads->len) {
        WaitingThread thread = {global_tid,
                                G_MAXINT64 / 4,
                                -(G_MAXINT64 / 4),
                                .creator = NOBODY,
                                array_new(sizeof(Wait)),
                                array_new(sizeof(Wait)),
                                .samples = array_new(sizeof(Sample))};
        array_add(waits->threads, thread);
    }
    return number;
}

static void widen_life(WaitingThread *thread, gint64 start, gint64 end)
{
    thread->start = MIN(thread->start, SANE(start));
    thread->end = MAX(thread->end, SANE(end));
}

Wait *gather_wait(Waits *waits, guint32 number, TimeKind kind, gint64 start, gint64 end,
                  const char *name)
{
    WaitingThread *thread = waits_thread(waits, number);
    Wait wait = {SANE(start), MAX(SANE(start), SANE(end)), 0, name, NOBODY, .kind = kind};
    widen_life(thread, wait.start, wait.end);
    array_add(thread->waits, wait);
    return &array_index(thread->waits, Wait, thread->waits->len - 1);
}

Wait *gather_call(Waits *waits, guint32 thread, TimeKind kind, const TimedEvent *call)
{
    Wait *wait = gather_wait(waits, thread, kind, call->start, call->end, call->name);
    wait->is_unfinished = call->is_unfinished;
    return wait;
}

EventScan *gather_scan(const Waits *waits, const char *table, EventFlags flags, const char *columns)
{
    return event_scan_new(waits->report, timed_table(table), ALL_TIME,
                          WITH_THREAD | WITH_FUNCTION | flags, columns);
}

gboolean wait_set_cause(Wait *wait, guint32 cause, gint64 wake)
{
    wake = MIN(wake, wait->end - 1);
    if (cause == NOBODY || wake <= wait->start || (wait->cause != NOBODY && wake <= wait->wake))
        return FALSE;
    wait->cause = cause;
    wait->wake = wake;
    return TRUE;
}

void wait_set_target(Waits *waits, Wait *wait, const char *text)
{
    guint32 target = text ? key_set_add(&waits->targets, KEY_OF((gintptr)text)) + 1 : 0;
    wait->target = target >> WAIT_TARGET_BITS ? 0 : target;
}

const Wait *thread_wait_before(const WaitingThread *thread, gint64 time)
{
    guint after = first_at_time(thread->waits, time);
    return after ? &array_index(thread->waits, Wait, after - 1) : NULL;
}

const Wait *thread_wait_at(const WaitingThread *thread, gint64 time)
{
    const Wait *wait = thread_wait_before(thread, saturating_add(time, 1));
    return wait && wait->end > time ? wait : NULL;
}

const Wait *thread_interruption_before(const WaitingThread *thread, gint64 time)
{
    guint after = thread->interruptions->len ? first_at_time(thread->interruptions, time) : 0;
    return after ? &array_index(thread->interruptions, Wait, after - 1) : NULL;
}

const ActivitySpan *thread_last_blocked(const WaitingThread *thread, gint64 start, gint64 end)
{
    const Array *spans = thread->history ? thread->history->spans : NULL;
    for (guint i = spans ? first_at_time(spans, end) : 0; i--;) {
        const ActivitySpan *span = &array_index(spans, ActivitySpan, i);
        if (span->end <= start)
            break;
        if (span->activity >= ACTIVITY_BLOCKED)
            return span;
    }
    return NULL;
}

guint thread_first_sample(const WaitingThread *thread, gint64 time)
{
    return first_at_time(thread->samples, time);
}

const Sample *thread_nearest_sample(const WaitingThread *thread, gint64 time, gint64 first,
                                    gint64 last)
{
    guint after = thread_first_sample(thread, time);
    const Sample *samples = (const Sample *)thread->samples->data, *nearest = NULL;
    if (after < thread->samples->len && samples[after].time <= last)
        nearest = &samples[after];
    if (after && samples[after - 1].time >= first &&
        (!nearest ||
         time_between(samples[after - 1].time, time) < time_between(time, nearest->time)))
        nearest = &samples[after - 1];
    return nearest;
}

gint64 waits_sampled_time(const Waits *waits, double weight, gint64 time)
{
    double period = (double)waits->sample_period, covered = weight * period;
    gboolean falls_short =
        period > 0 && covered < (double)time * (100 - SLACK_PERCENT) / 100 - SLACK_PERIODS * period;
    return weight == 0 ? 0 : falls_short ? (gint64)covered : time;
}

/* A trace may tell of a thread only by its ranges. */
static void gather_lives_from_ranges(Waits *waits)
{
    g_autoptr(EventScan) scan = event_scan_new(waits->report, timed_table("NVTX_EVENTS"), ALL_TIME,
                                               WITH_THREAD, "eventType");
    for (const TimedEvent *range; (range = event_scan_next(scan));) {
        if (range->columns[0].integer == NVTX_EVENT_PUSH_POP)
            widen_life(waits_thread(waits, gather_thread(waits, range->thread)), range->start,
                       range->end);
    }
}

/* perf's recording of a whole machine has it as one thread, which runs on all idle CPUs at once. */
static gboolean is_idle_task(gint64 thread)
{
    return global_id_host(thread) && !global_id_pid(thread) && !global_id_tid(thread);
}

static void gather_lives(Waits *waits)
{
    Report *report = waits->report;
    if (!report_thread_histories(report)->len)
        gather_lives_from_ranges(waits);
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        if (is_idle_task(history->thread))
            continue;
        WaitingThread *thread = waits_thread(waits, gather_thread(waits, history->thread));
        widen_life(thread, history->start, history->end);
        thread->history = history->spans->len ? history : NULL;
        thread->running_time = SANE(MAX(history->running_time, 0));
        thread->runnable_time = SANE(MAX(history->runnable_time, 0));
    }
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        if (history->creator)
            waits_thread(waits, gather_thread(waits, history->thread))->creator =
                waits_find_thread(waits, history->creator);
    }
    if (sampled_event_of(report).name)
        return;
    foreach(const Sample, sample, report_samples(report))
    {
        if (is_idle_task(sample->thread))
            continue;
        guint32 number = gather_thread(waits, sample->thread);
        widen_life(waits_thread(waits, number), sample->time, sample->time);
        array_append(waits_thread(waits, number)->samples, sample, 1);
    }
}

/* The outer first. Of two that are one call, the one that waited longer for its cause. */
static int compare_waits(const void *left, const void *right)
{
    const Wait *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end) ?: COMPARE(b->wake, a->wake);
}

static void add_interruption(WaitingThread *thread, const Wait *outer, Wait wait)
{
    Array *list = thread->interruptions;
    wait.start =
        MAX(wait.start, list->len ? array_index(list, Wait, list->len - 1).end : outer->start);
    if (wait.start < wait.end && outer->kind != TIME_OVERHEAD && outer->kind != TIME_NO_CPU)
        array_add(list, wait);
}

void keep_outermost_waits(WaitingThread *thread)
{
    array_append(thread->waits, thread->interruptions->data, thread->interruptions->len);
    array_set_size(thread->interruptions, 0);
    sort_array(thread->waits, compare_waits);
    Wait *kept = (Wait *)thread->waits->data;
    guint count = 0;
    foreach(Wait, wait, thread->waits)
    {
        Wait *outer = count ? &kept[count - 1] : NULL;
        if (outer && wait->end <= outer->end) {
            outer->stack = outer->stack || wait->has_cuda_stack ? outer->stack : wait->stack;
            if (wait->kind == TIME_NO_CPU || wait->kind == TIME_OVERHEAD)
                add_interruption(thread, outer, *wait);
            continue;
        }
        wait->start = outer ? MAX(wait->start, outer->end) : wait->start;
        if (wait_was_woken(wait) && wait->wake <= wait->start)
            wait->cause = NOBODY;
        if (wait->start < wait->end)
            kept[count++] = *wait;
    }
    array_set_size(thread->waits, count);
    thread->last_active =
        count && kept[count - 1].is_unfinished ? kept[count - 1].start : thread->end;
}

static void keep_outermost_in_part(guint part, void *data)
{
    const Waits *waits = data;
    for (guint i = part; i < waits->threads->len; i += g_get_num_processors())
        keep_outermost_waits(waits_thread(waits, i));
}

static void link_siblings(Waits *waits)
{
    g_auto(Groups) firsts = groups_init(sizeof(guint32), NULL);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        WaitingThread *thread = waits_thread(waits, number);
        guint32 *first = groups_get(&firsts, KEY_OF(global_id_process(thread->id)));
        *first = *first ?: number + 1;
        thread->sibling = waits_thread(waits, *first - 1)->sibling;
        waits_thread(waits, *first - 1)->sibling = number;
    }
}

static void clear_thread(void *data)
{
    WaitingThread *thread = data;
    array_unref(thread->waits);
    array_unref(thread->interruptions);
    g_clear_pointer(&thread->faults, array_unref);
    array_unref(thread->samples);
}

gboolean report_may_have_waits(Report *report)
{
    return !report_has_call_paths(report) || report_has_rows(report, "OSRT_API");
}

static void *load_waits(Report *report)
{
    Waits *waits = g_new0(Waits, 1);
    waits->report = report;
    waits->threads = array_new(sizeof(WaitingThread));
    array_set_clear_func(waits->threads, clear_thread);
    waits->stacks = report_stacks(report, STACKS_OF_OS_CALLS);
    waits->sample_stacks = report_stacks(report, STACKS_OF_SAMPLES);
    waits->sample_period = sample_period_of(report);
    if (!report_may_have_waits(report))
        return waits;
    waits->end = SANE(report_duration(report));
    gather_lives(waits);
    link_attached_processes(waits);
    gather_cuda_calls(waits);
    gather_backward_passes(waits);
    gather_mpi(waits);
    gather_openmp(waits);
    gather_os_calls(waits);
    gather_switches(waits);
    gather_sample_gaps(waits);
    gather_overhead(waits);
    run_in_parallel(g_get_num_processors(), keep_outermost_in_part, waits);
    add_kernel_wakers(waits);
    link_siblings(waits);
    name_unseen_waits(waits);
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (!report_duration(report))
            waits->end = MAX(waits->end, thread->end);
    }
    add_page_faults(waits);
    add_waits_of_runtimes(waits);
    add_waits_of_python(waits);
    infer_causes(waits);
    return waits;
}

static void free_waits(void *data)
{
    Waits *waits = data;
    array_unref(waits->threads);
    key_set_clear(&waits->numbers);
    key_set_clear(&waits->targets);
    g_free(waits);
}

const Waits *report_waits(Report *report)
{
    static const ReportCache cache = {load_waits, free_waits, .is_bulky = TRUE};
    return report_cached(report, &cache);
}
