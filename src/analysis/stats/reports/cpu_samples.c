/* Where the CPU time went, from samples. */
#include "analysis/stats/common.h"
#include "model/profiles/stack_tally.h"

/* An import's samples may each have a value, which then ranks the rows. */
static gboolean counts_samples_apart(const Profile *profile)
{
    return profile->names.second_weight != NULL;
}

static void add_amount_columns(Table *table, const Profile *profile, const char *lead,
                               ColumnRole role)
{
    static const TableColumn amounts[] = {[UNIT_SAMPLES] = {"Samples", COLUMN_COUNT},
                                          [UNIT_NANOSECONDS] = {"Time", COLUMN_TIME},
                                          [UNIT_BYTES] = {"Size", COLUMN_BYTES},
                                          [UNIT_COUNT] = {"Count", COLUMN_COUNT}};
    gboolean is_self = role == HOLDS_AMOUNT;
    g_autofree char *amount = g_strconcat(lead, " ", amounts[profile->unit].name, NULL);
    g_autofree char *samples = g_strconcat(lead, " Samples", NULL);
    table_add_column(table, (TableColumn){lead, COLUMN_PERCENT, .total = TOTAL_SHARE});
    table_add_column(table, (TableColumn){amount, amounts[profile->unit].kind, role, TOTAL_SUM,
                                          is_self ? 1 : 2});
    if (counts_samples_apart(profile))
        table_add_column(table, (TableColumn){samples, COLUMN_COUNT,
                                              is_self ? HOLDS_COUNT : HOLDS_OTHER, TOTAL_SUM, 3});
}

static Table *profile_table_new(const Profile *profile, PlaceKind kind)
{
    Table *table = table_new(NULL);
    add_amount_columns(table, profile, "Self", HOLDS_AMOUNT);
    add_amount_columns(table, profile, "Total", HOLDS_INCLUSIVE);
    if (kind & BY_FILE)
        table_add_column(table, (TableColumn){"File", COLUMN_TEXT});
    if (kind & BY_LINE)
        table_add_column(table, (TableColumn){"Line", COLUMN_ID});
    if (kind & (BY_FUNCTION | BY_LINE))
        table_add_column(table, (TableColumn){"Name", COLUMN_TEXT, HOLDS_NAME});
    table_add_column(table, (TableColumn){"Module", COLUMN_TEXT, HOLDS_MODULE});
    return table;
}

static void add_row(Table *table, const Profile *profile, PlaceKind kind, const PlaceWeight *tally,
                    guint64 all)
{
    const CodePlace *place = &tally->place;
    TABLE_ADD(table, value_percent(tally->self, all), value_int(tally->self));
    if (counts_samples_apart(profile))
        TABLE_ADD(table, value_int(tally->second_self));
    TABLE_ADD(table, value_percent(tally->total, all), value_int(tally->total));
    if (counts_samples_apart(profile))
        TABLE_ADD(table, value_int(tally->second_total));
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
    gboolean with_inlined = kind & BY_FILE || query->variants & VARIANT_INLINE;
    g_autoptr(Profile) profile =
        profile_of_samples(report, (ProfileQuery){query->window, with_inlined});
    Table *table = profile_table_new(profile, kind);
    if (kind & BY_FILE && !report_has_rows(report, "WEFT_FRAME_LINES")) {
        table_set_note(table, "%s", no_source_lines_advice(report));
        return table;
    }
    g_auto(Tallies) counts = tally_stacks(profile, kind);
    foreach(const PlaceWeight, tally, counts.tallies)
    {
        add_row(table, profile, kind, tally, counts.all);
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
    .needs = {"WEFT_FRAME_LINES", "COMPOSITE_EVENTS|WEFT_SAMPLE_VALUES"},
    .build = build_files,
};

const StatsReport cpu_line_sum_report = {
    .name = "cpu_line_sum",
    .title = "CPU Time by Source Line",
    .description = "Samples on each source line, and on it or in anything it called",
    .role = STATS_SUMMARY,
    .needs = {"WEFT_FRAME_LINES", "COMPOSITE_EVENTS|WEFT_SAMPLE_VALUES"},
    .build = build_lines,
};
