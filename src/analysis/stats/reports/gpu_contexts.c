/* Which context had each GPU, from its context switches. */
#include "analysis/stats/common.h"

enum {
    TAG_END = 7,
    TAG_START = 8,
};

typedef struct {
    gint64 host, gpu, time, sequence, tag, context;
    Value pid;
} Switch;

typedef struct {
    Series slices; /* first, for series_clear */
    Statistics statistics;
    const Switch *example;
    gint64 lost;
} ContextUse;

static int compare_switches(const void *left, const void *right)
{
    const Switch *a = left, *b = right;
    int order = COMPARE(a->host, b->host) ?: COMPARE(a->gpu, b->gpu);
    order = order ?: COMPARE(a->time, b->time);
    order = order ?: COMPARE(a->sequence, b->sequence);
    return order ?: COMPARE(a->tag, b->tag);
}

static Array *read_switches(Report *report)
{
    Array *switches = array_new(sizeof(Switch));
    g_autoptr(Scan) scan =
        scan_new(report, "FECS_EVENTS", "vmId, gpuId, timestamp, seqNo, tag, contextId, globalPid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Switch event = {row[0].integer,
                        row[1].integer,
                        row[2].integer,
                        row[3].integer,
                        row[4].integer,
                        row[5].integer,
                        scan_is_null(&row[6]) ? (Value){0} : cell_pid(report, row[6].integer)};
        array_add(switches, event);
    }
    sort_array(switches, compare_switches);
    return switches;
}

static ContextUse *use_of(Groups *uses, const Switch *event)
{
    ContextUse *use =
        groups_get(uses, KEY_OF(event->host, event->gpu, event->context, event->pid.integer));
    use->example = event;
    return use;
}

/* A slice with a gap in it is left out: other contexts may have run meanwhile. */
static void follow_switches(const Array *switches, TimeWindow window, Groups *uses)
{
    const Switch *previous = NULL, *start = NULL;
    foreach(const Switch, event, switches)
    {
        gboolean continues =
            previous && previous->host == event->host && previous->gpu == event->gpu;
        gint64 step = continues ? time_between(previous->sequence, event->sequence) : 0;
        previous = event;
        if (!continues || step > 1)
            start = NULL;
        if (step > 1 && window_touches(window, event->time, event->time)) {
            ContextUse *use = use_of(uses, event);
            use->lost = saturating_add(use->lost, step - 1);
        }
        if (event->tag == TAG_END && start && start->context == event->context &&
            window_touches(window, start->time, event->time))
            series_add(&use_of(uses, start)->slices, time_between(start->time, event->time));
        if (event->tag == TAG_START || event->tag == TAG_END)
            start = event->tag == TAG_START ? event : NULL;
    }
}

static Table *build_contexts(const StatsQuery *query)
{
    g_autoptr(Array) switches = read_switches(query->report);
    g_auto(Groups) uses = groups_init(sizeof(ContextUse), (GDestroyNotify)series_clear);
    follow_switches(switches, query->window, &uses);
    double whole = 0;
    foreach(ContextUse, use, uses.records)
    {
        use->statistics = series_statistics(&use->slices);
        whole += (double)use->statistics.total;
    }

    Table *table = table_new((const TableColumn[]){{"Time", COLUMN_PERCENT},
                                                   {"Total Time", COLUMN_TIME, HOLDS_AMOUNT},
                                                   {"Count", COLUMN_COUNT},
                                                   {0}});
    table_add_statistics_columns(table, "", COLUMN_TIME);
    table_add_columns(table, (const TableColumn[]){{"Lost Events", COLUMN_COUNT},
                                                   {"GPU", COLUMN_ID},
                                                   {"PID", COLUMN_ID},
                                                   {"Context", COLUMN_ID},
                                                   {0}});
    foreach(const ContextUse, use, uses.records)
    {
        TABLE_ADD(table, value_percent((double)use->statistics.total, whole),
                  value_int(use->statistics.total), value_int(use->statistics.count));
        table_add_statistics(table, &use->statistics);
        TABLE_ADD(table, value_int(use->lost), value_int(use->example->gpu), use->example->pid,
                  value_int(use->example->context));
    }
    table_sort_descending(table, 1);
    return table;
}

const StatsReport gpu_ctxsw_sum_report = {
    .name = "gpu_ctxsw_sum",
    .title = "GPU Context Switch Summary",
    .description = "How long each context had its GPU, and how many switches were lost",
    .build = build_contexts,
    .ignores = IGNORES_PROCESSES,
};
