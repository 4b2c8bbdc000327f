/* The reports on a Hexagon log that have a column for each hardware thread. */
#include "analysis/stats/common.h"
#include "analysis/stats/reports/hexagon_events.h"
#include "report/hexagon.h"

/* Amounts by row and hardware thread. */
typedef struct {
    Groups cells; /* gint64 */
    gboolean is_used[HEXAGON_HARDWARE_THREADS];
} Matrix;

static void matrix_add(Matrix *matrix, gint64 row, guint64 hardware_thread, gint64 amount)
{
    if (hardware_thread >= HEXAGON_HARDWARE_THREADS)
        return;
    matrix->is_used[hardware_thread] = TRUE;
    gint64 *cell = groups_get(&matrix->cells, KEY_OF(row, (gint64)hardware_thread));
    *cell = saturating_add(*cell, amount);
}

static void add_matrix_columns(Table *table, const Matrix *matrix, const char *suffix)
{
    for (guint i = 0; i < HEXAGON_HARDWARE_THREADS; i++) {
        g_autofree char *name = g_strdup_printf("TH%u%s", i, suffix);
        if (matrix->is_used[i])
            table_add_column(table, (TableColumn){name, COLUMN_COUNT, .detail = 2});
    }
}

static void add_matrix_cells(Table *table, Matrix *matrix, gint64 row)
{
    for (gint64 i = 0; i < HEXAGON_HARDWARE_THREADS; i++) {
        if (matrix->is_used[i])
            TABLE_ADD(table, value_int(*(gint64 *)groups_get(&matrix->cells, KEY_OF(row, i))));
    }
}

typedef struct {
    gint64 id;
    Value number, asid;
    gint64 cycles, times_scheduled;
} Thread;

static int compare_threads(const void *left, const void *right)
{
    const Thread *a = left, *b = right;
    return COMPARE(b->cycles, a->cycles) ?: COMPARE(a->id, b->id);
}

static void read_runs(const StatsQuery *query, Groups *threads, Matrix *matrix)
{
    TimeWindow window = hexagon_cycles_of(query->report, query->window);
    g_autoptr(Scan) scan =
        scan_new(query->report, "WEFT_HEXAGON_RUNS",
                 "startCycle, endCycle, softwareGlobalTid, globalTid, isScheduled");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!window_touches(window, row[0].integer, row[1].integer))
            continue;
        gint64 cycles = window_overlap(window, row[0].integer, row[1].integer);
        Thread *thread = groups_get(threads, &row[2].integer, 1);
        thread->id = row[2].integer;
        thread->cycles = saturating_add(thread->cycles, cycles);
        thread->times_scheduled += row[4].integer && row[0].integer >= window.start;
        matrix_add(matrix, thread->id, global_id_tid(row[3].integer) - HEXAGON_FIRST_HARDWARE_TID,
                   cycles);
    }
}

static Table *build_threads(const StatsQuery *query)
{
    g_auto(Groups) threads = groups_init(sizeof(Thread), NULL);
    g_autoptr(Scan) scan =
        scan_new(query->report, "WEFT_HEXAGON_THREADS", "globalTid, number, asid");
    for (const ScanValue *row; (row = scan_next(scan));)
        *(Thread *)groups_get(&threads, &row[0].integer, 1) =
            (Thread){row[0].integer, cell_of_integer(&row[1]), cell_of_integer(&row[2])};
    Matrix matrix = {groups_init(sizeof(gint64), NULL)};
    read_runs(query, &threads, &matrix);
    sort_array(threads.records, compare_threads);

    Table *table = table_new(
        (TableColumn[]){{"Total Cycles", COLUMN_COUNT}, {"Scheduled", COLUMN_COUNT}, {0}});
    add_matrix_columns(table, &matrix, " Cycles");
    table_add_columns(
        table, (TableColumn[]){
                   {"SWT", COLUMN_ADDRESS}, {"ASID", COLUMN_ADDRESS, .detail = 1}, {"Name"}, {0}});
    foreach(const Thread, thread, threads.records)
    {
        if (!thread->cycles && !thread->times_scheduled)
            continue;
        TABLE_ADD(table, value_int(thread->cycles), value_int(thread->times_scheduled));
        add_matrix_cells(table, &matrix, thread->id);
        TABLE_ADD(table, thread->number, thread->asid,
                  value_text(report_thread_name(query->report, thread->id)));
    }
    groups_clear(&matrix.cells);
    return table;
}

const StatsReport hexagon_thread_sum_report = {
    .name = "hexagon_thread_sum",
    .title = "Hexagon Threads",
    .description =
        "How often each software thread was scheduled, and its cycles on each hardware thread",
    .needs = {"WEFT_HEXAGON_RUNS"},
    .build = build_threads,
    .ignores = IGNORES_PROCESSES,
};

typedef struct {
    const char *tag;
    gint64 count;
} TagTotal;

static int compare_totals(const void *left, const void *right)
{
    const TagTotal *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: strcmp(a->tag, b->tag);
}

/* Column totals are no row, so that a script can add the rows up. */
static void note_totals(Table *table)
{
    g_autoptr(GString) note = g_string_new(NULL);
    for (size_t column = 0; column + 1 < table->column_count; column++) {
        gint64 total = 0;
        for (size_t row = 0; row < table->row_count; row++)
            total += table_row(table, row)[column].integer;
        if (column)
            g_string_append_printf(note, ", %jd on %s", (intmax_t)total,
                                   table->columns[column].name);
        else
            g_string_append_printf(note, "%jd events in all", (intmax_t)total);
    }
    table_set_note(table, "%s.", note->str);
}

static Table *build_events(const StatsQuery *query)
{
    g_auto(Groups) totals = groups_init(sizeof(TagTotal), NULL);
    Matrix matrix = {groups_init(sizeof(gint64), NULL)};
    g_autoptr(Array) counts =
        hexagon_count_events(query->report, query->window, COUNT_BY_HARDWARE_THREAD);
    foreach(const EventCount, count, counts)
    {
        TagTotal *total = groups_get(&totals, KEY_OF((gintptr)count->tag));
        *total = (TagTotal){count->tag, total->count + count->count};
        if (count->has_value)
            matrix_add(&matrix, (gintptr)count->tag, count->value, count->count);
    }
    sort_array(totals.records, compare_totals);

    Table *table = table_new((TableColumn[]){{"Count", COLUMN_COUNT}, {0}});
    add_matrix_columns(table, &matrix, "");
    table_add_column(table, (TableColumn){"Event", COLUMN_TEXT});
    foreach(const TagTotal, total, totals.records)
    {
        TABLE_ADD(table, value_int(total->count));
        add_matrix_cells(table, &matrix, (gintptr)total->tag);
        TABLE_ADD(table, value_text(total->tag));
    }
    if (table->row_count)
        note_totals(table);
    groups_clear(&matrix.cells);
    return table;
}

const StatsReport hexagon_event_sum_report = {
    .name = "hexagon_event_sum",
    .title = "Hexagon Events",
    .description = "How many events of each type a Hexagon log has, on each hardware thread",
    .needs = {HEXAGON_EVENTS_TABLE},
    .build = build_events,
    .ignores = IGNORES_PROCESSES,
};
