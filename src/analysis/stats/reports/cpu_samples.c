/* Where the CPU time went, from samples. */
#include "analysis/stats/common.h"
#include "model/profiles/stack_tally.h"

static Table *profile_table_new(PlaceKind kind)
{
    static const TableColumn columns[] = {
        {"Self", COLUMN_PERCENT, .total = TOTAL_SHARE},
        {"Self Samples", COLUMN_COUNT, HOLDS_AMOUNT, TOTAL_SUM, .detail = 1},
        {"Total", COLUMN_PERCENT, .total = TOTAL_SHARE},
        {"Total Samples", COLUMN_COUNT, HOLDS_INCLUSIVE, TOTAL_SUM, .detail = 2},
        {0},
    };
    Table *table = table_new(columns);
    if (kind & BY_FILE)
        table_add_column(table, (TableColumn){"File", COLUMN_TEXT});
    if (kind & BY_LINE)
        table_add_column(table, (TableColumn){"Line", COLUMN_ID});
    if (kind & (BY_FUNCTION | BY_LINE))
        table_add_column(table, (TableColumn){"Name", COLUMN_TEXT, HOLDS_NAME});
    table_add_column(table, (TableColumn){"Module", COLUMN_TEXT, HOLDS_MODULE});
    return table;
}

static void add_row(Table *table, PlaceKind kind, const PlaceWeight *tally, guint64 all)
{
    const CodePlace *place = &tally->place;
    TABLE_ADD(table, value_percent(tally->self, all), value_int(tally->self),
              value_percent(tally->total, all), value_int(tally->total));
    if (kind & BY_FILE)
        TABLE_ADD(table, value_text(place->file ?: NO_SOURCE_NAME));
    if (kind & BY_LINE)
        TABLE_ADD(table, value_int_if(place->line != 0, place->line));
    if (kind & (BY_FUNCTION | BY_LINE))
        TABLE_ADD(table, value_text(tally->function));
    TABLE_ADD(table,
              value_text(kind == BY_MODULE ? place->module
                                           : frame_module_name(&(Frame){.module = place->module})));
}

static Table *build_profile(const StatsQuery *query, PlaceKind kind)
{
    Report *report = query->report;
    Table *table = profile_table_new(kind);
    if (kind & BY_FILE && !report_has_rows(report, "WEFT_FRAME_LINES")) {
        table_set_note(table, "%s", no_source_lines_advice(report));
        return table;
    }
    gboolean with_inlined = kind & BY_FILE || query->variants & VARIANT_INLINE;
    g_autoptr(Profile) profile =
        profile_of_samples(report, (ProfileQuery){query->window, with_inlined});
    g_auto(Tallies) counts = tally_stacks(profile, kind);
    foreach(const PlaceWeight, tally, counts.tallies)
    {
        add_row(table, kind, tally, counts.all);
    }
    if (kind != BY_MODULE && counts.cut_short * 100 > counts.all)
        table_set_note(table,
                       "%.0f%% of the stacks stop short of their root, so Total is a minimum.",
                       100.0 * counts.cut_short / counts.all);
    return table;
}

static Table *build_functions(const StatsQuery *query)
{
    return build_profile(query, BY_MODULE | BY_FUNCTION |
                                    (query->variants & VARIANT_ADDRESS ? BY_ADDRESS : 0));
}

static Table *build_modules(const StatsQuery *query)
{
    return build_profile(query, BY_MODULE);
}

static Table *build_files(const StatsQuery *query)
{
    return build_profile(query, BY_MODULE | BY_FILE);
}

static Table *build_lines(const StatsQuery *query)
{
    return build_profile(query, BY_MODULE | BY_FILE | BY_LINE);
}

const StatsReport cpu_func_sum_report = {
    .name = "cpu_func_sum",
    .title = "CPU Time by Function",
    .description = "Samples in each function, and in it or anything it called",
    .variants = VARIANT_ADDRESS | VARIANT_INLINE,
    .build = build_functions,
};

const StatsReport cpu_module_sum_report = {
    .name = "cpu_module_sum",
    .title = "CPU Time by Module",
    .description = "Samples in each program and library",
    .build = build_modules,
};

const StatsReport cpu_file_sum_report = {
    .name = "cpu_file_sum",
    .title = "CPU Time by Source File",
    .description = "Samples in each source file, with inlined code under its own",
    .role = STATS_SUMMARY,
    .needs = {"WEFT_FRAME_LINES", "COMPOSITE_EVENTS"},
    .build = build_files,
};

const StatsReport cpu_line_sum_report = {
    .name = "cpu_line_sum",
    .title = "CPU Time by Source Line",
    .description = "Samples on each source line, and on it or in anything it called",
    .role = STATS_SUMMARY,
    .needs = {"WEFT_FRAME_LINES", "COMPOSITE_EVENTS"},
    .build = build_lines,
};
