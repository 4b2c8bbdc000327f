/* Migrations and page faults of CUDA's unified memory. */
#include "analysis/stats/common.h"

#define CPU_FAULTS_TABLE "CUDA_UM_CPU_PAGE_FAULT_EVENTS"

enum {
    COPY_UNIFIED_TO_DEVICE = 11,
    COPY_UNIFIED_TO_HOST = 12,
};

typedef enum {
    BYTES_TO_DEVICE,
    BYTES_TO_HOST,
    CPU_FAULTS,
    GPU_FAULTS,
    MIGRATION_TIME,
    MEASURE_COUNT,
} Measure;

typedef struct {
    Value address;
    gint64 measures[MEASURE_COUNT];
} PageActivity;

static void add_activity(Groups *pages, const ScanValue *address, Measure measure, gint64 amount)
{
    PageActivity *page = groups_get(pages, KEY_OF(address->type, address->integer));
    page->address = cell_of_integer(address);
    page->measures[measure] = saturating_add(page->measures[measure], amount);
}

static int compare_addresses(const void *left, const void *right)
{
    return value_compare(((const PageActivity *)left)->address,
                         ((const PageActivity *)right)->address);
}

/* `pages` may be NULL, to learn only whether migrations have sizes. */
static void read_migrations(Report *report, TimeWindow window, Groups *pages, gboolean *is_recorded)
{
    g_autoptr(EventScan) copies = event_scan_new(report, timed_table("CUPTI_ACTIVITY_KIND_MEMCPY"),
                                                 window, 0, "virtualAddress, copyKind, bytes");
    for (const TimedEvent *copy; (copy = event_scan_next(copies));) {
        const ScanValue *row = copy->columns;
        gboolean to_device = row[1].integer == COPY_UNIFIED_TO_DEVICE;
        if (!to_device && row[1].integer != COPY_UNIFIED_TO_HOST)
            continue;
        is_recorded[BYTES_TO_DEVICE] = is_recorded[BYTES_TO_HOST] = !scan_is_null(&row[2]);
        if (!pages)
            return;
        add_activity(pages, row, to_device ? BYTES_TO_DEVICE : BYTES_TO_HOST, row[2].integer);
        add_activity(pages, row, MIGRATION_TIME, event_duration(copy));
    }
}

/* In order of address. `is_recorded` gains the measures that the file has, at whatever time. */
static Groups read_activity(const StatsQuery *query, gboolean *is_recorded)
{
    Groups pages = groups_init(sizeof(PageActivity), NULL);
    read_migrations(query->report, query->window, &pages, is_recorded);
    gboolean has_migrations = pages.records->len > 0;
    for (Measure faults = CPU_FAULTS; faults <= GPU_FAULTS; faults++) {
        const char *table =
            faults == CPU_FAULTS ? CPU_FAULTS_TABLE : "CUDA_UM_GPU_PAGE_FAULT_EVENTS";
        is_recorded[faults] = report_has_rows(query->report, table);
        g_autoptr(EventScan) scan = event_scan_new(query->report, timed_table(table), query->window,
                                                   0, "address, numberOfPageFaults");
        for (const TimedEvent *fault; (fault = event_scan_next(scan));) {
            const ScanValue *row = fault->columns;
            add_activity(&pages, row, faults, scan_is_null(&row[1]) ? 1 : row[1].integer);
        }
    }
    if (pages.records->len && !has_migrations && window_is_narrowed(query->window))
        read_migrations(query->report, ALL_TIME, NULL, is_recorded);
    sort_array(pages.records, compare_addresses);
    return pages;
}

/* Each kind of page fault is recorded only on request, so a file without any does not know. */
static void add_measures(Table *table, const gboolean *is_recorded, const gint64 *measures)
{
    for (Measure measure = 0; measure < MIGRATION_TIME; measure++)
        TABLE_ADD(table, value_int_if(is_recorded[measure], measures[measure]));
}

static Table *build_by_address(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Virtual Address", COLUMN_ADDRESS},
        {"HtoD Migration Size", COLUMN_BYTES},
        {"DtoH Migration Size", COLUMN_BYTES},
        {"CPU Page Faults", COLUMN_COUNT},
        {"GPU Page Faults", COLUMN_COUNT},
        {"Migration Throughput", COLUMN_RATE},
        {0},
    };
    Table *table = table_new(columns);
    gboolean is_recorded[MEASURE_COUNT] = {0};
    g_auto(Groups) pages = read_activity(query, is_recorded);
    foreach(const PageActivity, page, pages.records)
    {
        const gint64 *measures = page->measures;
        TABLE_ADD(table, page->address);
        add_measures(table, is_recorded, measures);
        TABLE_ADD(table,
                  cell_rate(saturating_add(measures[BYTES_TO_DEVICE], measures[BYTES_TO_HOST]),
                            measures[MIGRATION_TIME]));
    }
    table_sort_descending(table, 1);
    return table;
}

const StatsReport um_sum_report = {
    .name = "um_sum",
    .old_names = "unifiedmemory",
    .title = "Unified Memory Summary",
    .description = "Migrations and page faults at each address",
    .build = build_by_address,
    .ignores = IGNORES_THREADS,
};

static Table *build_totals(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Total HtoD Migration Size", COLUMN_BYTES, .total = TOTAL_SUM},
        {"Total DtoH Migration Size", COLUMN_BYTES, .total = TOTAL_SUM},
        {"Total CPU Page Faults", COLUMN_COUNT, .total = TOTAL_SUM},
        {"Total GPU Page Faults", COLUMN_COUNT, .total = TOTAL_SUM},
        {"Minimum Virtual Address", COLUMN_ADDRESS, .total = TOTAL_MIN},
        {"Maximum Virtual Address", COLUMN_ADDRESS, .total = TOTAL_MAX},
        {0},
    };
    Table *table = table_new(columns);
    gboolean is_recorded[MEASURE_COUNT] = {0};
    g_auto(Groups) pages = read_activity(query, is_recorded);
    gint64 totals[MEASURE_COUNT] = {0};
    Value lowest = {0}, highest = {0};
    foreach(const PageActivity, page, pages.records)
    {
        for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
            totals[measure] = saturating_add(totals[measure], page->measures[measure]);
        lowest = lowest.type == VALUE_NULL ? page->address : lowest;
        highest = page->address;
    }
    if (pages.records->len) {
        add_measures(table, is_recorded, totals);
        TABLE_ADD(table, lowest, highest);
    }
    return table;
}

const StatsReport um_total_sum_report = {
    .name = "um_total_sum",
    .old_names = "unifiedmemorytotals",
    .title = "Unified Memory Totals",
    .description = "Migrations and page faults over all addresses",
    .build = build_totals,
    .ignores = IGNORES_THREADS,
};

typedef struct {
    gint64 count;
    const char *instruction;
} FaultSite;

static Table *build_fault_sites(const StatsQuery *query)
{
    g_auto(Groups) sites = groups_init(sizeof(FaultSite), NULL);
    g_autoptr(EventScan) scan = event_scan_new(query->report, timed_table(CPU_FAULTS_TABLE),
                                               query->window, 0, "CpuInstruction");
    for (const TimedEvent *fault; (fault = event_scan_next(scan));) {
        const char *instruction = report_name(query->report, fault->columns[0].integer);
        FaultSite *site = groups_get(&sites, KEY_OF((gintptr)instruction));
        *site = (FaultSite){site->count + 1, instruction};
    }
    Table *table =
        table_new((const TableColumn[]){{"CPU Page Faults", COLUMN_COUNT, HOLDS_AMOUNT, TOTAL_SUM},
                                        {"CPU Instruction Address"},
                                        {0}});
    foreach(const FaultSite, site, sites.records)
        TABLE_ADD(table, value_int(site->count), value_text(site->instruction));
    table_sort_descending(table, 0);
    return table;
}

const StatsReport um_cpu_page_faults_sum_report = {
    .name = "um_cpu_page_faults_sum",
    .old_names = "umcpupagefaults",
    .title = "Unified Memory CPU Page Faults Summary",
    .description = "The CPU code that faulted on unified memory",
    .build = build_fault_sites,
    .ignores = IGNORES_THREADS,
};
