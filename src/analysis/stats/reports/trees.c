/* The viewer's call trees, as tables. */
#include "analysis/stats/common.h"
#include "analysis/timeline/call_tree.h"
#include "model/profiles/heap.h"

enum {
    LIGHTEST_LISTED_SHARE = 10000,
    /* These apply to a tree that a person reads. */
    LIGHTEST_SHARE = 100,
    CHAIN_HEAD = 2, /* how many calls of a long chain are shown at its start, */
    CHAIN_TAIL = 4, /* and at its end */
    WIDE_INDENT_LEVELS = 16,
    MAX_INDENT_LEVELS = 40,
};

typedef struct {
    const TreeNode *node;
    guint level;  /* from 0, among the lines that are shown */
    guint folded; /* if not 0, it stands for this many calls */
    gboolean has_next_sibling;
} Line;

static gboolean is_heavy(const CallTree *tree, guint64 weight)
{
    return (double)weight * LIGHTEST_SHARE >= (double)tree->total;
}

/* How many lines from `first` on each call only the next, and do next to nothing themselves. */
static guint chain_length(const CallTree *tree, const Array *lines, guint first)
{
    const Line *all = (const Line *)lines->data;
    guint last = first;
    while (last + 1 < lines->len && all[last + 1].level == all[last].level + 1 &&
           !all[last + 1].has_next_sibling && !is_heavy(tree, all[last].node->self))
        last++;
    return last - first + 1;
}

static Array *heavy_lines(const CallTree *tree)
{
    Array *lines = array_new(sizeof(Line));
    g_autoptr(Array) path = array_new(sizeof(guint)); /* a line for each level */
    foreach(const TreeNode, node, tree->nodes)
    {
        if (!is_heavy(tree, node->total))
            continue;
        guint level = node->depth - 1;
        if (level < path->len)
            array_index(lines, Line, array_index(path, guint, level)).has_next_sibling = TRUE;
        array_add(array_set_size(path, level), lines->len);
        array_add(lines, ((Line){node, level}));
    }
    return lines;
}

/* Real programs reach their work through dozens of wrappers, which would fill the screen. */
static Array *fold_chains(const CallTree *tree, const Array *lines)
{
    Array *shown = array_new(sizeof(Line));
    g_autoptr(Array) child_levels = array_new(sizeof(guint)); /* by depth */
    for (guint first = 0, length; first < lines->len; first += length) {
        length = chain_length(tree, lines, first);
        guint folded = length > CHAIN_HEAD + CHAIN_TAIL + 2 ? length - CHAIN_HEAD - CHAIN_TAIL : 0;
        for (guint i = 0; i < length; i++) {
            Line line = array_index(lines, Line, first + i);
            line.level = *(guint *)array_slot(child_levels, line.level);
            if (folded && i == CHAIN_HEAD) {
                line.folded = folded;
                i += folded - 1;
            }
            guint depth = array_index(lines, Line, first + i).node->depth;
            *(guint *)array_slot(child_levels, depth) = line.level + 1;
            array_add(shown, line);
        }
    }
    return shown;
}

static const TreeFunction *function_of(const CallTree *tree, const TreeNode *node)
{
    return &array_index(tree->functions, TreeFunction, node->function);
}

static Value module_of(const TreeNode *node)
{
    return value_text(frame_module_name(node->frame));
}

/* Among callers, only the first level is a function's own. */
static void add_weights(Table *table, const CallTree *tree, const TreeNode *node,
                        gboolean by_callers)
{
    guint64 self = !by_callers ? node->self : node->depth == 1 ? node->total : 0;
    TABLE_ADD(table, value_percent((double)node->total, (double)tree->total),
              value_percent((double)self, (double)tree->total), value_int((gint64)node->total));
}

static void draw(Table *table, const CallTree *tree, gboolean by_callers)
{
    table_add_columns(table, (TableColumn[]){{"Name", .role = HOLDS_NAME}, {"Module"}, {0}});
    g_autoptr(Array) heavy = heavy_lines(tree);
    g_autoptr(Array) lines = fold_chains(tree, heavy);
    guint deepest = 0;
    foreach(const Line, line, lines) deepest = MAX(deepest, line->level);
    gsize step = deepest > WIDE_INDENT_LEVELS ? 1 : 2;

    /* A bar leads down to the next line of the same parent. */
    g_autoptr(GString) text = g_string_new(NULL);
    char indent[2 * MAX_INDENT_LEVELS + 2] = "";
    foreach(const Line, line, lines)
    {
        gsize width = step * MIN(line->level, MAX_INDENT_LEVELS);
        g_string_append_len(g_string_truncate(text, 0), indent, (gssize)width);
        if (step == 1 && width)
            g_string_append_c(text, ' ');
        indent[width] = line->has_next_sibling && line->level ? '|' : ' ';
        indent[width + 1] = ' ';
        if (line->level > MAX_INDENT_LEVELS)
            g_string_append_printf(text, "(%u) ", line->level);
        if (line->folded)
            g_string_append_printf(text, "... %u more calls", line->folded);
        else
            g_string_append(text, function_of(tree, line->node)->name);
        add_weights(table, tree, line->node, by_callers);
        TABLE_ADD(table, value_text(text->str), line->folded ? (Value){0} : module_of(line->node));
    }
    if (lines->len < tree->nodes->len)
        table_set_note(table, "Calls under 1%% and the middles of long chains are left out; "
                              "--format csv has them.");
}

static void list(Table *table, const CallTree *tree, gboolean by_callers)
{
    table_add_columns(table, (TableColumn[]){{"Name", .role = HOLDS_NAME},
                                             {"Module"},
                                             {"Depth", COLUMN_ID},
                                             {"Id", COLUMN_ID},
                                             {"Parent Id", COLUMN_ID},
                                             {0}});
    g_autoptr(Array) ids = array_new(sizeof(gint64)); /* by depth */
    gint64 id = 0;
    foreach(const TreeNode, node, tree->nodes)
    {
        *(gint64 *)array_slot(ids, node->depth) = ++id;
        add_weights(table, tree, node, by_callers);
        TABLE_ADD(table, value_text(function_of(tree, node)->name), module_of(node),
                  value_int(node->depth - 1), value_int(id),
                  value_int_if(node->depth > 1, array_index(ids, gint64, node->depth - 1)));
    }
}

static Table *build_tree(const StatsQuery *query, ProfileKind kind)
{
    gboolean by_callers = (query->variants & VARIANT_CALLERS) != 0;
    TreeRequest request = {query->window,
                           {GROUP_REPORT},
                           by_callers ? TREE_BOTTOM_UP : TREE_TOP_DOWN,
                           kind,
                           .least_part =
                               query->is_for_reading ? LIGHTEST_SHARE : LIGHTEST_LISTED_SHARE,
                           .most_nodes = G_MAXUINT};
    g_autoptr(CallTree) tree = call_tree_new(query->report, &request);
    static const TableColumn amounts[] = {
        [UNIT_SAMPLES] = {"Samples", COLUMN_COUNT},       [UNIT_CYCLES] = {"Cycles", COLUMN_COUNT},
        [UNIT_NANOSECONDS] = {"Total Time", COLUMN_TIME}, [UNIT_BYTES] = {"Size", COLUMN_BYTES},
        [UNIT_COUNT] = {"Count", COLUMN_COUNT},
    };
    Table *table = table_new((TableColumn[]){
        {"Total", COLUMN_PERCENT}, {"Self", COLUMN_PERCENT}, amounts[tree->profile->unit], {0}});
    (query->is_for_reading ? draw : list)(table, tree, by_callers);
    return table;
}

static Table *build_cpu_tree(const StatsQuery *query)
{
    return build_tree(query, PROFILE_OF_CPU);
}

const StatsReport cpu_tree_report = {
    .name = "cpu_tree",
    .yields_to = "WEFT_HEXAGON_PATHS",
    .title = "CPU Time as a Call Tree",
    .description = "CPU samples as a call tree, top-down or from each function to its callers",
    .role = STATS_SUMMARY,
    .variants = VARIANT_CALLERS,
    .needs = {"COMPOSITE_EVENTS|WEFT_HEXAGON_PATHS|WEFT_SAMPLE_VALUES"},
    .build = build_cpu_tree,
};

static Table *build_wait_tree(const StatsQuery *query)
{
    return build_tree(query, PROFILE_OF_OFF_CPU);
}

const StatsReport wait_tree_report = {
    .name = "wait_tree",
    .yields_to = "WEFT_HEXAGON_PATHS",
    .title = "Time off the CPU as a Call Tree",
    .description = "Threads' time off the CPU as a call tree, top-down or from each kind of wait",
    .role = STATS_SUMMARY,
    .variants = VARIANT_CALLERS,
    .needs = {TIMED_THREADS},
    .build = build_wait_tree,
};

static Table *build_tree_of_bytes(const StatsQuery *query, ProfileKind allocated)
{
    return build_tree(query, allocated + (query->variants & VARIANT_PEAK  ? HEAP_AT_PEAK
                                          : query->variants & VARIANT_END ? HEAP_AT_END
                                                                          : HEAP_ALLOCATED));
}

static Table *build_heap_tree(const StatsQuery *query)
{
    return build_tree_of_bytes(query, PROFILE_OF_HEAP);
}

const StatsReport heap_tree_report = {
    .name = "heap_tree",
    .title = "Heap Memory as a Call Tree",
    .description = "The bytes allocated, held at the peak or held at the end, as a call tree",
    .role = STATS_SUMMARY,
    .variants = VARIANT_CALLERS | VARIANT_PEAK | VARIANT_END,
    .needs = {"WEFT_HEAP_CHANGES"},
    .build = build_heap_tree,
};

static Table *build_gpu_memory_tree(const StatsQuery *query)
{
    return build_tree_of_bytes(query, PROFILE_OF_GPU_MEMORY);
}

const StatsReport gpu_memory_tree_report = {
    .name = "gpu_memory_tree",
    .title = "GPU Memory as a Call Tree",
    .description = "The GPU memory allocated, held at the peak or held at the end, as a call tree",
    .role = STATS_SUMMARY,
    .variants = VARIANT_CALLERS | VARIANT_PEAK | VARIANT_END,
    .needs = {"CUDA_GPU_MEMORY_USAGE_EVENTS"},
    .build = build_gpu_memory_tree,
};
