/* How each thread and process spent its life. */
#include "analysis/stats/common.h"
#include "base/containers/arrays.h"
#include "model/events/thread_states.h"
#include "model/mpi/messages.h"
#include "model/processes/lives.h"
#include "model/processes/processes.h"

typedef struct {
    gint64 time[ACTIVITY_COUNT];
    gint64 life;
    Value switches;
} ThreadTimes;

static ThreadTimes times_of(const ThreadHistory *history, TimeWindow window)
{
    ThreadTimes times = {.life = window_overlap(window, history->start, history->end),
                         .switches = value_int_if(history->spans->len > 0, 0)};
    Array spans = slice_by_time(history->spans, window.start, window.end);
    foreach(const ActivitySpan, span, &spans)
    {
        gint64 length = window_overlap(window, span->start, span->end);
        times.time[span->activity] = saturating_add(times.time[span->activity], length);
        times.switches.integer += length && span->activity == ACTIVITY_RUNNING;
    }
    if (history->spans->len > 0)
        return times;

    /* The totals from /proc cannot be divided among parts of a life. */
    gint64 rest = times.life;
    if (history->running_time >= 0 && times.life == time_between(history->start, history->end)) {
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
        if (times.life == 0 || !window_has_thread(query->window, history->thread))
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

typedef struct {
    gint64 id;
    gint64 start, end;
    gint64 running, threads;
    gboolean knows_running, is_from_events;
} ProcessTimes;

static void read_processes(const StatsQuery *query, Groups *processes)
{
    foreach(const ThreadLife, life, report_thread_lives(query->report))
    {
        if (!window_has_event(query->window, life->thread, life->start, life->end))
            continue;
        gint64 id = global_id_process(life->thread);
        ProcessTimes *process = groups_get(processes, &id, 1);
        if (!process->id)
            *process =
                (ProcessTimes){id, life->start, life->end, .is_from_events = life->is_from_events};
        process->start = MIN(process->start, life->start);
        process->end = MAX(process->end, life->end);
        process->threads += global_id_tid(life->thread) != 0;
    }
    foreach(const ThreadHistory, history, report_thread_histories(query->report))
    {
        guint32 number = key_set_find(&processes->keys, KEY_OF(global_id_process(history->thread)));
        if (number == KEY_ABSENT || !window_has_thread(query->window, history->thread))
            continue;
        ProcessTimes *process = &array_index(processes->records, ProcessTimes, number);
        gint64 running = times_of(history, query->window).time[ACTIVITY_RUNNING];
        process->running = saturating_add(process->running, running);
        process->knows_running |= running || history->spans->len;
    }
}

static Table *build_processes(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Wall Time", COLUMN_TIME, HOLDS_AMOUNT},
        {"CPU Time", COLUMN_TIME},
        {"Peak RSS", COLUMN_BYTES},
        {"PID", COLUMN_ID},
        {"Command", .detail = 2},
        {"Name"},
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP, .detail = 3},
        {"Threads", COLUMN_COUNT, .detail = 4},
        {"Parent", COLUMN_ID, .detail = 5},
        {"Rank", COLUMN_ID, .detail = 6},
        {0},
    };
    Report *report = query->report;
    g_auto(Groups) processes = groups_init(sizeof(ProcessTimes), NULL);
    read_processes(query, &processes);
    Table *table = table_new(columns);
    foreach(const ProcessTimes, process, processes.records)
    {
        gint64 id = process->id, peak = report_process_peak_rss(report, id);
        gint64 parent = report_parent_process(report, id), rank = report_rank(report, id);
        TABLE_ADD(table, value_int(window_overlap(query->window, process->start, process->end)),
                  value_int_if(process->knows_running, process->running),
                  value_int_if(peak > 0, peak), cell_pid(report, id),
                  value_text(report_process_command(report, id) ?: report_process_name(report, id)),
                  value_text(report_process_label(report, id)), value_int(process->start),
                  value_int(process->threads), parent ? cell_pid(report, parent) : (Value){0},
                  value_int_if(rank >= 0, rank));
        if (process->is_from_events)
            table_set_note(table, "Where the file does not say when a process lived, Wall Time is "
                                  "from its first event to its last.");
    }
    table_sort_descending(table, 0);
    return table;
}

static gboolean has_several_commands(Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_COMMANDS", "globalPid");
    const ScanValue *row = scan_next(scan);
    for (gint64 first = row ? row->integer : 0; row && row->integer == first;)
        row = scan_next(scan);
    return row != NULL;
}

const StatsReport process_sum_report = {
    .name = "process_sum",
    .title = "Process Summary",
    .description = "Each process's wall time, CPU time, peak memory and command line",
    .yields_to = "WEFT_HEXAGON_RUNS",
    .is_of_interest = has_several_commands,
    .build = build_processes,
};
