/* Threads that were ready to run and had no CPU. */
#include "analysis/rules/run.h"
#include "base/containers/arrays.h"
#include "model/events/thread_states.h"
#include "model/names.h"

enum {
    LEAST_PERCENT,
    LEAST_MS,
};

typedef struct {
    gint64 waiting, running;
    gint64 wait_count; /* 0 where there are only totals */
    gint64 longest_time;
    TimeWindow longest;
} Starvation;

static Starvation measure(const ThreadHistory *history, TimeWindow window)
{
    Starvation result = {.longest = {history->start, history->end}};
    if (!window_has_thread(window, history->thread))
        return result;
    /* Totals cannot be cut to a part of the thread's life. */
    if (history->runnable_time >= 0 && window_overlap(window, history->start, history->end) ==
                                           time_between(history->start, history->end)) {
        result.waiting = history->runnable_time;
        result.running = MAX(history->running_time, 0);
        return result;
    }
    Array spans = slice_by_time(history->spans, window.start, window.end);
    foreach(const ActivitySpan, span, &spans)
    {
        gint64 time = window_overlap(window, span->start, span->end);
        if (span->activity == ACTIVITY_RUNNING)
            result.running = saturating_add(result.running, time);
        if (span->activity != ACTIVITY_PREEMPTED || time == 0)
            continue;
        result.waiting = saturating_add(result.waiting, time);
        result.wait_count++;
        if (time > result.longest_time) {
            result.longest_time = time;
            result.longest = (TimeWindow){span->start, span->end};
        }
    }
    return result;
}

static gboolean tells_why_threads_stop(const ThreadHistory *history)
{
    for (guint i = 0; i < history->spans->len; i++) {
        Activity activity = array_index(history->spans, ActivitySpan, i).activity;
        if (activity == ACTIVITY_PREEMPTED || activity == ACTIVITY_BLOCKED)
            return TRUE;
    }
    return history->runnable_time >= 0;
}

static gboolean find_starvation(RuleRun *run)
{
    gboolean has_data = FALSE;
    const Array *histories = report_thread_histories(run->report);
    for (guint i = 0; i < histories->len; i++) {
        const ThreadHistory *history = &array_index(histories, ThreadHistory, i);
        has_data = has_data || tells_why_threads_stop(history);
        Starvation own = measure(history, run->window);
        Value share = value_percent((double)own.waiting, (double)own.waiting + (double)own.running);
        if (own.waiting == 0 || share.real < run->options[LEAST_PERCENT] ||
            (double)own.waiting < run->options[LEAST_MS] * 1e6)
            continue;
        RULE_FOUND(run, finding_on_thread(own.waiting, own.longest, history->thread),
                   value_int(own.waiting), share, value_int(own.running),
                   value_int_if(own.wait_count > 0, own.wait_count),
                   value_int_if(own.wait_count > 0, own.longest_time), value_int(own.longest.start),
                   cell_pid(run->report, history->thread), cell_tid(run->report, history->thread),
                   value_text(report_thread_name(run->report, history->thread)));
    }
    return has_data;
}

const Rule cpu_starvation_rule = {
    .name = "cpu_starvation",
    .title = "Threads Starved of a CPU",
    .problem = "These threads were ready to run, but had no CPU, for this share of the time that "
               "they wanted one. Start is that of the longest wait.",
    .advice = "Run no more busy threads than there are cores, counting each library's pool "
              "(OMP_NUM_THREADS). Check the affinity mask, the container's CPU quota and what "
              "else runs on the machine.",
    .needs = "scheduling that tells preempted threads from blocked ones",
    .options = {[LEAST_PERCENT] = {"threshold", 20, 0, 100,
                                   "A thread waited for this percentage of the time it was ready"},
                [LEAST_MS] = {"time", 10, 0, 1e9, "and for this many milliseconds"}},
    .columns = (const TableColumn[]){{"Waiting", COLUMN_TIME},
                                     {"Share", COLUMN_PERCENT},
                                     {"Running", COLUMN_TIME},
                                     {"Waits", COLUMN_COUNT},
                                     {"Longest", COLUMN_TIME},
                                     {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
                                     {"PID", COLUMN_ID},
                                     {"TID", COLUMN_ID},
                                     {"Thread Name"},
                                     {0}},
    .find = find_starvation,
};
