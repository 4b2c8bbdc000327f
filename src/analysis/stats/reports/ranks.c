/* How each MPI rank divided its time. Those that compute longest make the others wait. */
#include "analysis/stats/common.h"
#include "model/mpi/calls.h"

typedef enum {
    IN_P2P,
    IN_COLLECTIVES,
    IN_WAITS,
    IN_OTHER,
    PLACE_COUNT,
} Place;

typedef struct {
    gint64 start, end;
    Place place;
} Span;

typedef struct {
    gint64 process;
    gint64 rank;
    TimeWindow life; /* from the end of MPI_Init to the start of MPI_Finalize */
    Array *spans;
    gint64 calls, sent, received;
    gboolean moves_data, has_sizes; /* some MPIs give only the times of their calls */
} Rank;

static void clear_rank(void *rank)
{
    array_unref(((Rank *)rank)->spans);
}

static Rank *rank_of(Groups *ranks, Report *report, gint64 thread)
{
    Rank *rank = groups_get(ranks, KEY_OF(global_id_process(thread)));
    if (!rank->spans)
        *rank = (Rank){global_id_process(thread), report_rank(report, thread), ALL_TIME,
                       array_new(sizeof(Span))};
    return rank;
}

static gboolean is_barrier(const char *function)
{
    return g_str_equal(function, "MPI_Barrier") || g_str_equal(function, "MPI_Ibarrier");
}

static void add_row(Rank *rank, const MpiRow *row, Place place)
{
    gboolean is_collective = place == IN_COLLECTIVES;
    rank->moves_data |= place == IN_P2P || (is_collective && !is_barrier(row->call->name));
    rank->has_sizes |= !scan_is_null(&row->call->columns[MPI_SIZE]) ||
                       !scan_is_null(&row->call->columns[MPI_RECEIVED_SIZE]);
    if (row->sends || is_collective)
        rank->sent = saturating_add(rank->sent, row->call->columns[MPI_SIZE].integer);
    if (row->receives || is_collective)
        rank->received = saturating_add(
            rank->received,
            row->call->columns[is_collective ? MPI_RECEIVED_SIZE : MPI_SIZE].integer);
    if (row->call->repeats || place == PLACE_COUNT)
        return;
    rank->calls = saturating_add(rank->calls, MAX(row->call->columns[MPI_CALL_TOTAL].integer, 1));
    array_add(rank->spans, ((Span){row->call->start, row->call->end, place}));
}

static void read_table(Groups *ranks, const StatsQuery *query, const char *table, Place place)
{
    /* A rank's life is known by calls that may lie outside the window. */
    g_auto(MpiScan) scan =
        mpi_scan_init(query->report, table, place == IN_OTHER ? ALL_TIME : query->window);
    for (const MpiRow *row; (row = mpi_scan_next(&scan));) {
        if (!window_has_thread(query->window, global_id_process(row->call->thread)))
            continue;
        Rank *rank = rank_of(ranks, query->report, row->call->thread);
        if (place == IN_OTHER && g_str_has_prefix(row->call->name, "MPI_Init"))
            rank->life.start = row->call->end;
        else if (place == IN_OTHER && g_str_equal(row->call->name, "MPI_Finalize"))
            rank->life.end = row->call->start;
        else if (window_has_event(query->window, row->call->thread, row->call->start,
                                  row->call->end))
            add_row(rank, row, place);
    }
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    const Rank *a = left, *b = right;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->process, b->process);
}

static const TableColumn columns[] = {
    {"Rank", COLUMN_ID, HOLDS_RANK},
    {"Imbalance", COLUMN_PERCENT},
    {"Compute", COLUMN_TIME},
    {"MPI", COLUMN_TIME},
    {"MPI", COLUMN_PERCENT, .detail = 1},
    {"P2P", COLUMN_TIME, .detail = 2},
    {"Collectives", COLUMN_TIME, .detail = 2},
    {"Waits", COLUMN_TIME, .detail = 2},
    {"Other", COLUMN_TIME, .detail = 6},
    {"Calls", COLUMN_COUNT, .detail = 4},
    {"Sent", COLUMN_BYTES, .detail = 3},
    {"Received", COLUMN_BYTES, .detail = 5},
    {"PID", COLUMN_ID, .detail = 7},
    {0},
};
enum {
    IMBALANCE_COLUMN = 1,
    COMPUTE_COLUMN,
};

static void add_rank(Table *table, const StatsQuery *query, Rank *rank)
{
    /* Without the two calls, it began before the recording, or ended with its last call. */
    sort_by_time(rank->spans);
    TimeWindow life = rank->life;
    const Span *spans = (const Span *)rank->spans->data;
    if (life.start == G_MININT64)
        life.start = rank->spans->len ? spans[0].start : life.end;
    for (guint i = 0; rank->life.end == G_MAXINT64 && i <= rank->spans->len; i++)
        life.end = i ? MAX(life.end, spans[i - 1].end) : life.start;
    life = (TimeWindow){MAX(life.start, query->window.start), MIN(life.end, query->window.end),
                        query->window.selection};
    if (life.end < life.start)
        return;

    /* Time in which several threads are in MPI counts once. */
    gint64 times[PLACE_COUNT] = {0}, in_mpi = 0, covered = life.start;
    foreach(const Span, span, rank->spans)
    {
        gint64 length = window_overlap(life, MAX(span->start, covered), span->end);
        times[span->place] = saturating_add(times[span->place], length);
        in_mpi = saturating_add(in_mpi, length);
        covered = MAX(covered, span->end);
    }
    gint64 length = window_overlap(life, life.start, life.end);
    TABLE_ADD(table, value_int_if(rank->rank >= 0, rank->rank), {0}, value_int(length - in_mpi),
              value_int(in_mpi), value_percent((double)in_mpi, (double)length));
    for (Place place = 0; place < PLACE_COUNT; place++)
        TABLE_ADD(table, value_int(times[place]));
    gboolean knows_bytes = rank->has_sizes || !rank->moves_data;
    TABLE_ADD(table, value_int(rank->calls), value_int_if(knows_bytes, rank->sent),
              value_int_if(knows_bytes, rank->received), cell_pid(query->report, rank->process));
}

/* Sets the Imbalance column and the note. The rest of a row depends on its own rank alone. */
static void rank_sum_compare(Table *table)
{
    if (table->row_count < 2)
        return;
    double total = 0, most = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        total += value_number(table_row(table, i)[COMPUTE_COLUMN]);
        most = MAX(most, value_number(table_row(table, i)[COMPUTE_COLUMN]));
    }
    double mean = total / (double)table->row_count;
    for (size_t i = 0; i < table->row_count; i++) {
        Value *row = &array_index(table->cells, Value, i * table->column_count);
        row[IMBALANCE_COLUMN] = value_percent(value_number(row[COMPUTE_COLUMN]) - mean, mean);
    }
    table_set_note(table,
                   "Compute is time outside MPI, and Imbalance its excess over the mean. An even "
                   "share would save the busiest rank %.1f%% of it.",
                   value_percent(most - mean, most).real);
}

static Table *build(const StatsQuery *query)
{
    g_auto(Groups) ranks = groups_init(sizeof(Rank), clear_rank);
    read_table(&ranks, query, "MPI_OTHER_EVENTS", IN_OTHER);
    read_table(&ranks, query, "MPI_P2P_EVENTS", IN_P2P);
    read_table(&ranks, query, "MPI_COLLECTIVES_EVENTS", IN_COLLECTIVES);
    read_table(&ranks, query, "MPI_START_WAIT_EVENTS", IN_WAITS);
    read_table(&ranks, query, "WEFT_MPI_POLLS", IN_WAITS);
    read_table(&ranks, query, "WEFT_MPI_STARTS", PLACE_COUNT); /* for their bytes alone */
    sort_array(ranks.records, compare_ranks);

    Table *table = table_new(columns);
    foreach(Rank, rank, ranks.records)
    {
        add_rank(table, query, rank);
    }
    rank_sum_compare(table);
    return table;
}

const StatsReport rank_sum_report = {
    .name = "rank_sum",
    .title = "MPI Rank Summary",
    .description = "Each rank's time in MPI and outside it, and its imbalance",
    .needs = {MPI_CALL_TABLES},
    .build = build,
    .finish_total = rank_sum_compare,
};
