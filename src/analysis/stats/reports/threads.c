/* How each thread spent its life. */
#include "analysis/stats/common.h"
#include "model/events/thread_states.h"

typedef struct {
    gint64 time[ACTIVITY_COUNT];
    gint64 life;
    Value switches;
} ThreadTimes;

static ThreadTimes times_of(const ThreadHistory *history, TimeWindow window)
{
    ThreadTimes times = {.life = window_overlap(window, history->start, history->end),
                         .switches = value_int_if(history->spans->len > 0, 0)};
    foreach(const ActivitySpan, span, history->spans)
    {
        gint64 length = window_overlap(window, span->start, span->end);
        times.time[span->activity] = saturating_add(times.time[span->activity], length);
        times.switches.integer += length && span->activity == ACTIVITY_RUNNING;
    }
    if (history->spans->len > 0)
        return times;

    /* The totals from /proc cannot be divided among parts of a life. */
    gint64 rest = times.life;
    if (history->running_time >= 0 && window.start <= history->start &&
        window.end >= history->end) {
        times.time[ACTIVITY_RUNNING] = MIN(history->running_time, rest);
        rest -= times.time[ACTIVITY_RUNNING];
        if (history->runnable_time >= 0) {
            times.time[ACTIVITY_PREEMPTED] = MIN(history->runnable_time, rest);
            rest -= times.time[ACTIVITY_PREEMPTED];
            times.time[ACTIVITY_BLOCKED] = MAX(rest - history->unmeasured_time, 0);
            rest -= times.time[ACTIVITY_BLOCKED];
        }
    }
    times.time[ACTIVITY_UNKNOWN] = rest;
    return times;
}

static Table *build_threads(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Running", COLUMN_PERCENT, .detail = 1},
        {"Running", COLUMN_TIME, HOLDS_AMOUNT},
        {"Preempted", COLUMN_TIME},
        {"Blocked", COLUMN_TIME},
        {"Unknown", COLUMN_TIME},
        {"Switches", COLUMN_COUNT, .detail = 4},
        {"PID", COLUMN_ID, .detail = 2},
        {"TID", COLUMN_ID},
        {"Process", .detail = 3},
        {"Name"},
        {0},
    };
    Table *table = table_new(columns);
    foreach(const ThreadHistory, history, report_thread_histories(query->report))
    {
        ThreadTimes times = times_of(history, query->window);
        if (times.life == 0)
            continue;
        const gint64 *time = times.time;
        /* Where all that a file tells is that the thread was off the CPU, zeros would mislead. */
        gboolean knows_why =
            time[ACTIVITY_PREEMPTED] || time[ACTIVITY_BLOCKED] || !time[ACTIVITY_UNKNOWN];
        gboolean knows_running = knows_why || history->spans->len || time[ACTIVITY_RUNNING];
        TABLE_ADD(
            table, knows_running ? value_percent(time[ACTIVITY_RUNNING], times.life) : (Value){0},
            value_int_if(knows_running, time[ACTIVITY_RUNNING]),
            value_int_if(knows_why, time[ACTIVITY_PREEMPTED]),
            value_int_if(knows_why, time[ACTIVITY_BLOCKED]), value_int(time[ACTIVITY_UNKNOWN]),
            times.switches, cell_pid(query->report, history->thread),
            cell_tid(query->report, history->thread),
            value_text(report_process_name(query->report, history->thread)),
            value_text(report_thread_name(query->report, history->thread)));
        if (!knows_running)
            table_set_note(table, "Time without scheduling events is unknown.");
        else if (!knows_why && !report_is_from_weft(query->report))
            table_set_note(table, "This file does not tell preempted from blocked, so time off the "
                                  "CPU is unknown.");
    }
    table_sort_descending(table, 1);
    return table;
}

const StatsReport thread_sum_report = {
    .name = "thread_sum",
    .title = "Thread Summary",
    .description = "How long each thread ran, waited for a CPU, and was blocked",
    .yields_to = "WEFT_HEXAGON_RUNS",
    .build = build_threads,
};
