/* MPI calls, by function and one by one. */
#include "analysis/stats/common.h"
#include "model/mpi/calls.h"

static const SummarySpec times = {
    "Instances",
    {{"Source"}, {"Name"}},
    SOURCES({"MPI_P2P_EVENTS", .tag = "p2p"}, {"MPI_COLLECTIVES_EVENTS", .tag = "collectives"},
            {"MPI_START_WAIT_EVENTS", .tag = "start-wait"}, {"MPI_OTHER_EVENTS", .tag = "other"},
            {"WEFT_MPI_POLLS", .tag = "polling-loops"}),
};

const StatsReport mpi_event_sum_report = {
    .name = "mpi_event_sum",
    .title = "MPI Event Summary",
    .description = "Time in MPI calls, by function",
    .summary = &times,
};

typedef struct {
    const char *name;
    Series sizes;
} Function;

static void collect_sizes(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    gboolean are_collective = g_str_equal(source->tag, "collectives");
    g_auto(Groups) functions = groups_init(sizeof(Function), NULL);
    g_auto(MpiScan) scan = mpi_scan_init(query->report, source->table, query->window);
    for (const MpiRow *row; (row = mpi_scan_next(&scan));) {
        const ScanValue *size = &row->call->columns[MPI_SIZE],
                        *received = &row->call->columns[MPI_RECEIVED_SIZE];
        if (are_collective ? scan_is_null(size) && scan_is_null(received)
                           : !row->sends && !row->receives)
            continue;
        Function *function = groups_get(&functions, KEY_OF((gintptr)row->call->name));
        function->name = row->call->name;
        series_add(&function->sizes, size->integer ?: received->integer);
    }
    foreach(Function, function, functions.records)
    {
        summary_add_series(summary, (Value[]){value_text(source->tag), value_text(function->name)},
                           &function->sizes);
    }
}

static const SummarySpec sizes = {
    "Instances",
    {{"Source"}, {"Name"}},
    .bytes_name = "Total Message Volume",
    .in_single_bytes = TRUE,
    SOURCES({"MPI_P2P_EVENTS", .tag = "p2p"}, {"WEFT_MPI_STARTS", .tag = "p2p"},
            {"MPI_COLLECTIVES_EVENTS", .tag = "collectives"}),
    .collect = collect_sizes,
};

const StatsReport mpi_msg_size_sum_report = {
    .name = "mpi_msg_size_sum",
    .title = "MPI Message Size Summary",
    .description = "Bytes in MPI messages and collectives, by function",
    .summary = &sizes,
};

#define ABSENT G_MININT64

typedef struct {
    gint64 start, end, thread;
    const char *name;
    gint64 tag, rank, size, received_size; /* `rank` is the peer, or a collective's root */
    gboolean is_collective;
} Event;

static gint64 or_absent(const ScanValue *value)
{
    return scan_is_null(value) ? ABSENT : value->integer;
}

static Value cell_if(gboolean applies, gint64 value)
{
    return value_int_if(applies && value != ABSENT, value);
}

static void read_events(const StatsQuery *query, const char *table, Array *events)
{
    gboolean is_collective = g_str_equal(table, "MPI_COLLECTIVES_EVENTS");
    g_auto(MpiScan) scan = mpi_scan_init(query->report, table, query->window);
    Event last = {0};
    for (const MpiRow *row; (row = mpi_scan_next(&scan));) {
        const ScanValue *values = row->call->columns;
        Event event = {row->call->start,
                       row->call->is_unfinished ? ABSENT : row->call->end,
                       row->call->thread,
                       row->call->name,
                       or_absent(&values[MPI_TAG]),
                       or_absent(&values[is_collective ? MPI_ROOT : MPI_PEER]),
                       or_absent(&values[MPI_SIZE]),
                       or_absent(&values[MPI_RECEIVED_SIZE]),
                       is_collective};
        if (!row->call->repeats || event.tag != last.tag || event.rank != last.rank ||
            event.size != last.size)
            array_add(events, event);
        last = event;
    }
}

static Table *build_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"End", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"Event"},
        {"Pid", COLUMN_ID},
        {"Tid", COLUMN_ID},
        {"Tag", COLUMN_ID},
        {"Rank", COLUMN_ID},
        {"PeerRank", COLUMN_ID},
        {"RootRank", COLUMN_ID},
        {"Size", COLUMN_COUNT},
        {"CollSendSize", COLUMN_COUNT},
        {"CollRecvSize", COLUMN_COUNT},
        {0},
    };
    g_autoptr(Array) events = array_new(sizeof(Event));
    for (const SummarySource *source = times.sources; source->table; source++)
        read_events(query, source->table, events);
    sort_by_time(events);

    Table *table = trace_new(query, columns, events->len);
    foreach(const Event, event, events)
    {
        gint64 rank = report_rank(query->report, event->thread);
        gboolean is_collective = event->is_collective;
        TABLE_ADD(table, value_int(event->start), cell_if(TRUE, event->end),
                  cell_if(event->end != ABSENT, time_between(event->start, event->end)),
                  value_text(event->name), cell_pid(query->report, event->thread),
                  cell_tid(query->report, event->thread), cell_if(TRUE, event->tag),
                  cell_if(rank >= 0, rank), cell_if(!is_collective, event->rank),
                  cell_if(is_collective, event->rank), cell_if(!is_collective, event->size),
                  cell_if(is_collective, event->size),
                  cell_if(is_collective, event->received_size));
    }
    return table;
}

const StatsReport mpi_event_trace_report = {
    .name = "mpi_event_trace",
    .title = "MPI Event Trace",
    .description = "Each MPI call, with its rank, peer, tag and bytes",
    .role = STATS_TRACE,
    .needs = {MPI_CALL_TABLES},
    .build = build_trace,
};
