/* Where the CPU time went, from samples. */
#include "analysis/reports/common.h"

#define UNRESOLVED_NAME "[unresolved]"

typedef struct {
    const char *function, *module;
    guint64 self, total;
    guint32 last_stack; /* that `total` has counted, so that recursion counts once */
} Tally;

typedef struct {
    guint64 all, without_stack, cut_short;
} SampleCounts;

static guint64 *weigh_stacks(const StatsQuery *query, const Stacks *stacks)
{
    guint64 *weights = g_new0(guint64, stacks->stack_count);
    foreach(const Sample, sample, report_samples(query->report))
    {
        if (window_touches(query->window, sample->time, sample->time))
            weights[sample->stack] += sample->weight;
    }
    return weights;
}

/* A row for each instruction would bury the profile. */
static const char *function_of(const StatsQuery *query, const Frame *frame)
{
    gboolean is_listed =
        frame_is_function(query->report, frame) || query->variants & VARIANT_ADDRESS;
    return is_listed ? frame->function : UNRESOLVED_NAME;
}

static SampleCounts tally_samples(const StatsQuery *query, gboolean by_function, Groups *tallies)
{
    const Stacks *stacks = report_stacks(query->report, STACKS_OF_SAMPLES);
    g_autofree guint32 *tally_of_frame = g_new(guint32, stacks->frame_count);
    for (guint32 i = 0; i < stacks->frame_count; i++) {
        Tally fresh = {by_function ? function_of(query, &stacks->frames[i]) : NULL,
                       stacks->frames[i].module};
        Tally *tally = groups_get(tallies, KEY_OF((gintptr)fresh.function, (gintptr)fresh.module));
        *tally = fresh;
        tally_of_frame[i] = tally - (Tally *)tallies->records->data;
    }

    SampleCounts counts = {0};
    g_autofree guint64 *weights = weigh_stacks(query, stacks);
    for (guint32 s = 0; s < stacks->stack_count; s++) {
        const Stack *stack = &stacks->stacks[s];
        gboolean is_innermost = TRUE, is_cut = FALSE;
        for (guint32 depth = 0; weights[s] && depth < stack->depth; depth++) {
            if (stacks->frames[stack->frames[depth]].is_marker) {
                is_cut = TRUE;
                continue;
            }
            Tally *tally =
                &g_array_index(tallies->records, Tally, tally_of_frame[stack->frames[depth]]);
            tally->self += is_innermost ? weights[s] : 0;
            tally->total += tally->last_stack != s ? weights[s] : 0;
            tally->last_stack = s;
            is_innermost = FALSE;
        }
        counts.all += weights[s];
        counts.without_stack += is_innermost ? weights[s] : 0;
        counts.cut_short += is_cut ? weights[s] : 0;
    }
    return counts;
}

static int compare_tallies(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    int order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);
    order = order ?: g_strcmp0(a->function, b->function);
    return order ?: g_strcmp0(a->module, b->module);
}

static Table *build_profile(const StatsQuery *query, gboolean by_function)
{
    static const TableColumn columns[] = {
        {"Self", COLUMN_PERCENT},
        {"Self Samples", COLUMN_COUNT, .detail = 1},
        {"Total", COLUMN_PERCENT},
        {"Total Samples", COLUMN_COUNT, .detail = 2},
        {0},
    };
    Table *table = table_new(columns);
    if (by_function)
        table_add_column(table, "Name", COLUMN_TEXT);
    table_add_column(table, "Module", COLUMN_TEXT);

    g_auto(Groups) tallies = groups_init(sizeof(Tally), NULL);
    SampleCounts counts = tally_samples(query, by_function, &tallies);
    Tally stackless = {"[no stack]", "[no stack]", counts.without_stack, counts.without_stack};
    g_array_append_val(tallies.records, stackless);
    g_array_sort(tallies.records, compare_tallies);

    foreach(const Tally, tally, tallies.records)
    {
        if (!tally->total)
            continue;
        TABLE_ADD(table, cell_percent(tally->self, counts.all), cell_int(tally->self),
                  cell_percent(tally->total, counts.all), cell_int(tally->total));
        if (by_function)
            TABLE_ADD(table, cell_text(tally->function),
                      cell_text(frame_module_name(&(Frame){.module = tally->module})));
        else
            TABLE_ADD(table, cell_text(tally->module));
    }
    if (by_function && counts.cut_short * 100 > counts.all)
        table_set_note(table,
                       "%.0f%% of the stacks stop short of their root, so Total is a minimum.",
                       100.0 * counts.cut_short / counts.all);
    return table;
}

static Table *build_functions(const StatsQuery *query)
{
    return build_profile(query, TRUE);
}

static Table *build_modules(const StatsQuery *query)
{
    return build_profile(query, FALSE);
}

const StatsReport cpu_func_sum_report = {
    .name = "cpu_func_sum",
    .title = "CPU Time by Function",
    .description = "Samples in each function, and in it or anything it called",
    .variants = VARIANT_ADDRESS,
    .build = build_functions,
};

const StatsReport cpu_module_sum_report = {
    .name = "cpu_module_sum",
    .title = "CPU Time by Module",
    .description = "Samples in each program and library",
    .build = build_modules,
};
