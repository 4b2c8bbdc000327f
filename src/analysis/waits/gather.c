#include "analysis/waits/gather.h"
#include "base/containers/merge_sort.h"
#include "report/read/archives.h"

#include "analysis/waits/gpu.h"
#include "base/parallel.h"
#include "model/profiles/hexagon_paths.h"
#include "model/stacks/sampling.h"
#include "report/enums.h"

/* Times from a file can be anything; these can be added and subtracted. */
#define SANE(time) CLAMP(time, -(G_MAXINT64 / 4), G_MAXINT64 / 4)

guint32 gather_thread(Waits *waits, gint64 global_tid)
{
    guint32 number = key_set_add(&waits->numbers, &global_tid, 1);
    if (number == waits->threads->len) {
        WaitingThread thread = {global_tid,
                                G_MAXINT64 / 4,
                                -(G_MAXINT64 / 4),
                                .creator = NOBODY,
                                report_lasting_array(waits->report, sizeof(Wait)),
                                array_new(sizeof(Wait)),
                                .samples = report_lasting_array(waits->report, sizeof(Sample))};
        array_add(waits->threads, thread);
    }
    return number;
}

static void widen_life(WaitingThread *thread, gint64 start, gint64 end)
{
    thread->start = MIN(thread->start, SANE(start));
    thread->end = MAX(thread->end, SANE(end));
}

guint32 gather_label(Waits *waits, const char *name, const char *target)
{
    guint32 number = key_set_add(&waits->labels.keys, KEY_OF((gintptr)name, (gintptr)target));
    if (number == waits->labels.records->len)
        array_add(waits->labels.records, ((WaitLabel){name, target}));
    return number;
}

guint32 gather_stack(const Stacks *stacks, gint64 callchain)
{
    guint32 stack = stacks_find(stacks, callchain);
    return stack >> WAIT_STACK_BITS ? 0 : stack;
}

Wait *gather_wait(Waits *waits, guint32 number, TimeKind kind, gint64 start, gint64 end,
                  guint32 label)
{
    WaitingThread *thread = waits_thread(waits, number);
    Wait *wait = array_extend(thread->waits, 1);
    *wait = (Wait){SANE(start), MAX(SANE(start), SANE(end)), 0, label, NOBODY, .kind = kind};
    widen_life(thread, start, MAX(start, end));
    return wait;
}

Wait *gather_call(Waits *waits, guint32 thread, TimeKind kind, const TimedEvent *call)
{
    Wait *wait = gather_wait(waits, thread, kind, call->start, call->end,
                             gather_label(waits, call->name, NULL));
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
    wait->label = gather_label(waits, wait_name(waits, wait), text);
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
        array_add(waits_thread(waits, number)->samples, *sample);
    }
}

/* The outer first. Of two that are one call, the one that waited longer for its cause. */
static inline int compare_waits(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Wait *a = left, *b = right;
    if (G_LIKELY(a->start != b->start))
        return a->start > b->start;
    return COMPARE(b->end, a->end) ?: COMPARE(b->wake, a->wake);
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
    merge_sort(thread->waits->data, thread->waits->len, sizeof(Wait), compare_waits, NULL);
    Wait *kept = (Wait *)thread->waits->data;
    guint count = 0;
    gboolean is_long = thread->waits->len > BULK_STRETCH / sizeof(Wait);
    guintptr stretch = 0;
    foreach(const Wait, next, thread->waits)
    {
        if (is_long)
            bulk_changing(&kept[count], &stretch);
        Wait wait[1] = {*next};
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

static void keep_outermost_in_thread(guint number, void *waits)
{
    keep_outermost_waits(waits_thread(waits, number));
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

static void add_fixed_labels(Waits *waits)
{
    static const char *const names[FIXED_LABEL_COUNT] = {
        [LABEL_NO_TRACED_CALL] = NO_TRACED_CALL,
        [LABEL_GO_SCHEDULER] = GO_SCHEDULER,
        [LABEL_UNSEEN] = UNSEEN_WAIT,
        [LABEL_PAGE_FAULT] = PAGE_FAULT_NAME,
        [LABEL_PREEMPTED] = "[preempted]",
        [LABEL_THROTTLED] = THROTTLED_NAME,
        [LABEL_UNKNOWN_CPU] = "[CPU not recorded]",
    };
    waits->labels = groups_init(sizeof(WaitLabel), NULL);
    for (FixedLabel label = 0; label < FIXED_LABEL_COUNT; label++)
        gather_label(waits, report_intern(waits->report, names[label]), NULL);
}

static void add_up_by_stack(const Waits *waits)
{
    for (guint i = 0; waits->stacks->stack_count > 1 && i < waits->threads->len; i++) {
        foreach(const Wait, wait, waits_thread(waits, i)->waits)
        {
            if (!wait->stack || wait->has_cuda_stack || !time_kind_waits(wait->kind))
                continue;
            gint64 *time = &array_index(waits->time_by_stack, gint64, wait->stack);
            *time = saturating_add(*time, wait->end - wait->start);
        }
    }
}

static void read_first(guint which, void *waits)
{
    if (which == 0)
        report_gpu_order(((Waits *)waits)->report);
    else
        gather_lives(waits);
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
    waits->has_python = report_shows_python_frames(report);
    waits->sources = array_new(sizeof(WaitSource));
    waits->time_by_stack = array_set_size(array_new(sizeof(gint64)), waits->stacks->stack_count);
    add_fixed_labels(waits);
    if (!report_may_have_waits(report))
        return waits;
    waits->end = SANE(report_duration(report));
    run_in_parallel(2, read_first, waits);
    link_attached_processes(waits);
    gather_cuda_calls(waits);
    gather_backward_passes(waits);
    gather_mpi(waits);
    gather_openmp(waits);
    gather_os_calls(waits);
    gather_switches(waits);
    gather_sample_gaps(waits);
    gather_overhead(waits);
    run_in_turns(waits->threads->len, keep_outermost_in_thread, waits);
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
    add_up_by_stack(waits);
    return waits;
}

static void free_waits(void *data)
{
    Waits *waits = data;
    array_unref(waits->threads);
    key_set_clear(&waits->numbers);
    groups_clear(&waits->labels);
    array_unref(waits->time_by_stack);
    array_unref(waits->sources);
    g_free(waits);
}

static void transfer_thread(Archive *archive, const Array *histories, WaitingThread *thread)
{
    archive_array(archive, &thread->waits, sizeof(Wait));
    archive_array(archive, &thread->interruptions, sizeof(Wait));
    archive_array(archive, &thread->faults, sizeof(PageFaults));
    archive_array(archive, &thread->samples, sizeof(Sample));
    if (archive_is_reading(archive) && thread->history)
        thread->history =
            &array_index(histories, ThreadHistory, first_at_time(histories, thread->id));
}

static void transfer_waits(Archive *archive, Report *report, void *data)
{
    Waits *waits = data;
    archive_value(archive, waits);
    waits->report = report;
    waits->stacks = report_stacks(report, STACKS_OF_OS_CALLS);
    waits->sample_stacks = report_stacks(report, STACKS_OF_SAMPLES);
    if (archive_is_reading(archive))
        waits->labels.keys = (KeySet){0};
    archive_key_set(archive, &waits->numbers);
    archive_array(archive, &waits->time_by_stack, sizeof(gint64));
    archive_copy(archive, &waits->labels.records, sizeof(WaitLabel));
    foreach(WaitLabel, label, waits->labels.records)
    {
        archive_name(archive, report, &label->name);
        archive_name(archive, report, &label->target);
    }
    archive_wait_sources(archive, report, &waits->sources);
    archive_copy(archive, &waits->threads, sizeof(WaitingThread));
    array_set_clear_func(waits->threads, clear_thread);
    const Array *histories = report_thread_histories(report);
    foreach(WaitingThread, thread, waits->threads) transfer_thread(archive, histories, thread);
}

static gboolean waits_are_current(Report *report, const void *data)
{
    const Waits *waits = data;
    return waits->has_python == report_shows_python_frames(report) &&
           wait_sources_are_current(report, waits->sources);
}

const Waits *report_waits(Report *report)
{
    static const ReportCache cache = {load_waits,    free_waits,     .is_bulky = TRUE, "waits",
                                      sizeof(Waits), transfer_waits, waits_are_current};
    return report_cached(report, &cache);
}
