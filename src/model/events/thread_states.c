#include "model/events/thread_states.h"

#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "report/enums.h"
#include "report/read/archives.h"
#include "report/read/scan.h"

/* Until its spans are closed, a thread's switches are spans with only a start. */
#define ACTIVITY_ENDED ACTIVITY_COUNT

typedef struct {
    Report *report;
    KeySet threads;
    Array *histories;
    gint64 recording_end;
} Loader;

static Activity activity_after_leaving(gint64 thread_state)
{
    enum {
        INTERRUPTIBLE = 2,
        UNINTERRUPTIBLE,
        STOPPED,
        IN_OS_RUNTIME = 8
    };
    switch (thread_state) {
    case THREAD_STATE_RUNNING:
        return ACTIVITY_PREEMPTED;
    case THREAD_STATE_TERMINATED:
        return ACTIVITY_ENDED;
    case THREAD_STATE_WAITING:
    case INTERRUPTIBLE:
    case UNINTERRUPTIBLE:
    case STOPPED:
    case IN_OS_RUNTIME:
        return ACTIVITY_BLOCKED;
    default:
        return ACTIVITY_UNKNOWN;
    }
}

static ThreadHistory *history_of(Loader *loader, gint64 thread)
{
    ThreadHistory *history =
        array_slot(loader->histories, key_set_add(&loader->threads, &thread, 1));
    if (!history->spans)
        *history =
            (ThreadHistory){.thread = thread,
                            .start = G_MAXINT64,
                            .end = G_MININT64,
                            .spans = report_lasting_array(loader->report, sizeof(ActivitySpan)),
                            .running_time = -1,
                            .runnable_time = -1};
    return history;
}

static void history_clear(void *data)
{
    array_unref(((ThreadHistory *)data)->spans);
}

/*
 * Before its first switch, a thread either ran already or, if new, waited for its first turn.
 * The program's first thread did neither: its life begins with the exec, a moment after time 0.
 */
static void add_opening_span(ThreadHistory *history)
{
    ActivitySpan first = array_index(history->spans, ActivitySpan, 0);
    gboolean ran_already = first.activity != ACTIVITY_RUNNING;
    ActivitySpan opening = {.start = history->start,
                            .cpu = ran_already ? first.cpu : -1,
                            .activity = ran_already ? ACTIVITY_RUNNING : ACTIVITY_PREEMPTED};
    if (opening.start < first.start && (ran_already || opening.start > 0))
        array_insert(history->spans, 0, &opening, 1);
}

static void close_spans(ThreadHistory *history, gint64 recording_end)
{
    Array *spans = history->spans;
    if (spans->len == 0)
        return;
    sort_by_time(spans);
    gboolean life_is_known = history->start <= history->end;
    if (life_is_known)
        add_opening_span(history);
    ActivitySpan *all = &array_index(spans, ActivitySpan, 0);
    const ActivitySpan *last = &all[spans->len - 1];
    history->start = all[0].start;
    history->end = last->activity == ACTIVITY_ENDED
                       ? last->start
                       : MAX(last->start, life_is_known ? history->end : recording_end);

    guint kept = 0;
    for (guint i = 0; i < spans->len; i++) {
        all[i].end = i + 1 < spans->len ? all[i + 1].start : history->end;
        if (all[i].activity != ACTIVITY_ENDED && all[i].end > all[i].start)
            all[kept++] = all[i];
    }
    array_set_size(spans, kept);
}

static void close_history(guint number, void *data)
{
    const Loader *loader = data;
    close_spans(&array_index(loader->histories, ThreadHistory, number), loader->recording_end);
}

static void read_lives(Loader *loader, Report *report)
{
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_THREADS",
                 "globalTid, start, end, runningTime, runnableTime, unmeasuredTime, creatorTid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        ThreadHistory *history = history_of(loader, row[0].integer);
        history->start = MIN(history->start, row[1].integer);
        history->end = MAX(history->end, row[2].integer);
        if (!scan_is_null(&row[3]))
            history->running_time = saturating_add(MAX(history->running_time, 0), row[3].integer);
        if (!scan_is_null(&row[4]))
            history->runnable_time = saturating_add(MAX(history->runnable_time, 0), row[4].integer);
        history->creator = row[6].integer;
        history->unmeasured_time = MAX(row[5].integer, 0);
    }
}

static int compare_histories(const void *left, const void *right)
{
    return COMPARE(((const ThreadHistory *)left)->thread, ((const ThreadHistory *)right)->thread);
}

static void *load_histories(Report *report)
{
    Loader loader = {report, .histories = array_new(sizeof(ThreadHistory))};
    array_set_clear_func(loader.histories, history_clear);
    read_lives(&loader, report);

    loader.recording_end = report_duration(report);
    g_autoptr(Scan) scan =
        scan_new(report, "SCHED_EVENTS", "globalTid, start, cpu, isSchedIn, threadState");
    for (const ScanValue *row; (row = scan_next(scan));) {
        ActivitySpan span = {.start = row[1].integer,
                             .cpu = scan_is_null(&row[2]) ? -1 : (gint32)row[2].integer,
                             .activity = row[3].integer ? ACTIVITY_RUNNING
                                                        : activity_after_leaving(row[4].integer)};
        array_add(history_of(&loader, row[0].integer)->spans, span);
        loader.recording_end = MAX(loader.recording_end, span.start);
    }
    run_in_turns(loader.histories->len, close_history, &loader);
    key_set_clear(&loader.threads);
    sort_array(loader.histories, compare_histories);
    return g_memdup2(&loader.histories, sizeof(Array *));
}

static void free_histories(void *histories)
{
    array_unref(*(Array **)histories);
    g_free(histories);
}

static void transfer_histories(Archive *archive, Report *report G_GNUC_UNUSED, void *data)
{
    Array **histories = data;
    archive_copy(archive, histories, sizeof(ThreadHistory));
    array_set_clear_func(*histories, history_clear);
    foreach(ThreadHistory, history, *histories)
        archive_array(archive, &history->spans, sizeof(ActivitySpan));
}

const Array *report_thread_histories(Report *report)
{
    static const ReportCache cache = {load_histories, free_histories, .kind = "thread states",
                                      sizeof(Array *), transfer_histories};
    return *(Array *const *)report_cached(report, &cache);
}
