/* Who waited for whom, and what the wall time went to. */
#include "analysis/stats/common.h"
#include "analysis/waits/groups.h"
#include "analysis/waits/shares.h"

static Table *build_waits(const StatsQuery *query)
{
    const Waits *waits = report_waits(query->report);
    g_autoptr(CriticalPath) path = critical_path(waits, query->window);
    g_autoptr(Array) groups = wait_groups(waits, path, query->window);
    Table *table = table_new((TableColumn[]){{"Total Time", COLUMN_TIME},
                                             {"Count", COLUMN_COUNT},
                                             {"Kind"},
                                             {"Waiter"},
                                             {"Cause"},
                                             {"Target"},
                                             {0}});
    foreach(const WaitGroup, group, groups)
    {
        TABLE_ADD(table, value_int(group->time), value_int(group->count),
                  value_text(wait_group_kind(group)), value_text(group->place),
                  value_text(group->cause), value_text(group->target ?: ""));
    }
    return table;
}

const StatsReport wait_sum_report = {
    .name = "wait_sum",
    .title = "Waits and Their Causes",
    .description = "Time that threads waited, by kind, waiting function and what ended the wait",
    .role = STATS_SUMMARY,
    .needs = {TIMED_THREADS},
    .yields_to = "WEFT_HEXAGON_PATHS",
    .build = build_waits,
};

static Table *build_path(const StatsQuery *query)
{
    const Waits *waits = report_waits(query->report);
    g_autoptr(CriticalPath) path = critical_path(waits, query->window);
    g_autoptr(Array) parts = critical_path_parts(path, NULL);
    g_autoptr(Array) shares = shares_merged(parts);
    Table *table = table_new((TableColumn[]){
        {"Time", COLUMN_PERCENT}, {"Total Time", COLUMN_TIME}, {"Kind"}, {"Name"}, {0}});
    foreach(const PathShare, share, shares)
    {
        if (!share->time)
            break;
        const char *name = share->target ? report_intern_printf(query->report, "%s, on %s",
                                                                share->name, share->target)
                                         : share->name;
        TABLE_ADD(table, value_percent((double)share->time, (double)critical_path_length(path)),
                  value_int(share->time), value_text(time_kind_name(share->kind)),
                  value_text(name));
    }
    return table;
}

const StatsReport critical_path_sum_report = {
    .name = "critical_path_sum",
    .title = "Critical Path",
    .description = "What the wall time went to, following each wait to its cause",
    .role = STATS_SUMMARY,
    .needs = {TIMED_THREADS},
    .yields_to = "WEFT_HEXAGON_PATHS",
    .build = build_path,
};
