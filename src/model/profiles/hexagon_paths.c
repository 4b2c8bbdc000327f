#include "model/profiles/hexagon_paths.h"

#define PATHS_TABLE "WEFT_HEXAGON_PATHS"

enum {
    MAX_STACK_DEPTH = 1000,
};

typedef struct {
    Array *paths;
    Array *totals; /* PathWeight */
    KeySet ids;
    guint32 *positions; /* by number in `ids`; NO_PATH for one that leads to no root */
} Tree;

typedef struct {
    CallPath path;
    PathWeight total;
    gint64 parent_id;
    gboolean is_root;
    guint32 first_child, next_sibling;
} PathRow;

static Array *read_rows(Report *report, KeySet *ids)
{
    Array *rows = array_new(sizeof(PathRow));
    g_autoptr(Scan) scan = scan_new(
        report, PATHS_TABLE, "id, parentId, functionId, callerId, globalTid, calls, selfCycles");
    for (const ScanValue *row; (row = scan_next(scan));) {
        guint32 caller =
            scan_is_null(&row[3]) ? NO_CALLER : hexagon_function_of(report, row[3].integer);
        *(PathRow *)array_slot(rows, key_set_add(ids, &row[0].integer, 1)) = (PathRow){
            {NO_PATH, 0, hexagon_function_of(report, row[2].integer), caller, row[4].integer},
            {MAX(row[5].integer, 0), MAX(row[6].integer, 0)},
            row[1].integer,
            scan_is_null(&row[1]),
            NO_PATH};
    }
    return rows;
}

/* Returns the first root. */
static guint32 link_rows(Array *rows, const KeySet *ids)
{
    guint32 first_root = NO_PATH;
    for (guint32 i = rows->len; i--;) {
        PathRow *row = &array_index(rows, PathRow, i);
        guint32 parent = row->is_root ? KEY_ABSENT : key_set_find(ids, &row->parent_id, 1);
        guint32 *first =
            parent == KEY_ABSENT ? &first_root : &array_index(rows, PathRow, parent).first_child;
        row->path.parent = parent == KEY_ABSENT ? NO_PATH : parent;
        row->next_sibling = *first;
        *first = i;
    }
    return first_root;
}

static void add_path(Tree *tree, const PathRow *row, guint32 number)
{
    CallPath path = row->path;
    if (path.parent != NO_PATH) {
        path.parent = tree->positions[path.parent];
        const CallPath *parent = &array_index(tree->paths, CallPath, path.parent);
        path.depth = parent->depth + 1;
        path.caller = path.caller == NO_CALLER ? parent->function : path.caller;
    }
    tree->positions[number] = tree->paths->len;
    array_add(tree->paths, path);
    array_add(tree->totals, row->total);
}

static void *load_tree(Report *report)
{
    Tree *tree = g_new0(Tree, 1);
    tree->paths = array_new(sizeof(CallPath));
    tree->totals = array_new(sizeof(PathWeight));
    g_autoptr(Array) rows = read_rows(report, &tree->ids);
    tree->positions = g_new(guint32, rows->len);
    for (guint i = 0; i < rows->len; i++)
        tree->positions[i] = NO_PATH;

    const PathRow *all = (const PathRow *)rows->data;
    for (guint32 at = link_rows(rows, &tree->ids); at != NO_PATH;) {
        add_path(tree, &all[at], at);
        guint32 next = all[at].first_child;
        for (; next == NO_PATH && at != NO_PATH; at = all[at].path.parent)
            next = all[at].next_sibling;
        at = next;
    }
    return tree;
}

static void tree_free(void *data)
{
    Tree *tree = data;
    array_unref(tree->paths);
    array_unref(tree->totals);
    key_set_clear(&tree->ids);
    g_free(tree->positions);
    g_free(tree);
}

static const Tree *tree_of(Report *report)
{
    static const ReportCache cache = {load_tree, tree_free};
    return report_cached(report, &cache);
}

gboolean report_has_call_paths(Report *report)
{
    return report_has_rows(report, PATHS_TABLE);
}

const Array *report_call_paths(Report *report)
{
    return tree_of(report)->paths;
}

/* A path's own cycles are those of its calls, less its pauses and its children's calls. */
typedef struct {
    const Tree *tree;
    TimeWindow cycles;
    gboolean are_pauses;
    GMutex lock;
    PathWeight *weights;
} Weighing;

static void weigh_part(Scan *scan, guint index G_GNUC_UNUSED, void *data)
{
    Weighing *weighing = data;
    const Tree *tree = weighing->tree;
    TimeWindow cycles = weighing->cycles;
    g_autofree PathWeight *sums = g_new0(PathWeight, tree->paths->len);
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!window_touches(cycles, row[0].integer, row[1].integer))
            continue;
        guint32 number = key_set_find(&tree->ids, &row[2].integer, 1);
        if (number == KEY_ABSENT || tree->positions[number] == NO_PATH)
            continue;
        PathWeight *sum = &sums[tree->positions[number]];
        sum->calls += row[0].integer >= cycles.start && !row[3].integer;
        sum->self_cycles = saturating_add(sum->self_cycles,
                                          window_overlap(cycles, row[0].integer, row[1].integer));
    }

    g_mutex_lock(&weighing->lock);
    for (guint i = 0; i < tree->paths->len; i++) {
        PathWeight *weights = weighing->weights;
        guint32 loser = weighing->are_pauses ? i : array_index(tree->paths, CallPath, i).parent;
        if (loser != NO_PATH)
            weights[loser].self_cycles =
                saturating_add(weights[loser].self_cycles, -sums[i].self_cycles);
        if (!weighing->are_pauses) {
            weights[i].calls += sums[i].calls;
            weights[i].self_cycles = saturating_add(weights[i].self_cycles, sums[i].self_cycles);
        }
    }
    g_mutex_unlock(&weighing->lock);
}

PathWeight *call_paths_weigh(Report *report, TimeWindow window)
{
    const Tree *tree = tree_of(report);
    guint count = tree->paths->len;
    if (!count || (window.start <= 0 && window.end >= report_duration(report)))
        return g_memdup2(tree->totals->data, count * sizeof(PathWeight));

    Weighing weighing = {tree, hexagon_cycles_of(report, window),
                         .weights = g_new0(PathWeight, count)};
    g_mutex_init(&weighing.lock);
    static const char *const tables[] = {"WEFT_HEXAGON_CALLS", "WEFT_HEXAGON_PAUSES"};
    for (; weighing.are_pauses <= TRUE; weighing.are_pauses++) {
        g_autoptr(Scan) scan = scan_new(report, tables[weighing.are_pauses],
                                        "startCycle, endCycle, pathId, isInferred");
        scan_in_parallel(scan, weigh_part, &weighing);
    }
    g_mutex_clear(&weighing.lock);
    /* A marker has no calls of its own to take its children's from. */
    for (guint i = 0; i < count; i++)
        weighing.weights[i].self_cycles = MAX(weighing.weights[i].self_cycles, 0);
    return weighing.weights;
}

typedef struct {
    StacksBuilder built;
    guint32 *stack_of_path;
} PathStacks;

static void add_frames(PathStacks *store, Report *report)
{
    const Array *functions = hexagon_functions(report);
    for (guint i = 0; i < functions->len; i++) {
        const HexagonFunction *function = &array_index(functions, HexagonFunction, i);
        Frame frame = {function->name, function->module, .is_marker = function->is_marker};
        array_add(store->built.frames, frame);
    }
    Frame cut = {report_intern(report, "[Max depth]"), report_intern(report, ""),
                 .is_marker = TRUE};
    array_add(store->built.frames, cut);
}

static guint32 add_stack(PathStacks *store, const CallPath *paths, guint32 position)
{
    const CallPath *path = &paths[position];
    if (path->depth > MAX_STACK_DEPTH)
        return store->stack_of_path[path->parent];
    guint32 innermost =
        path->depth < MAX_STACK_DEPTH ? path->function : store->built.frames->len - 1;
    stacks_builder_push(&store->built, innermost);
    for (guint32 at = path->parent; at != NO_PATH; at = paths[at].parent)
        stacks_builder_push(&store->built, paths[at].function);
    return stacks_builder_end_stack(&store->built);
}

static void *load_stacks(Report *report)
{
    const Array *paths = report_call_paths(report);
    PathStacks *store = g_new0(PathStacks, 1);
    store->built = stacks_builder_init();
    store->stack_of_path = g_new(guint32, paths->len);
    add_frames(store, report);
    for (guint i = 0; i < paths->len; i++)
        store->stack_of_path[i] = add_stack(store, (const CallPath *)paths->data, i);
    stacks_builder_finish(&store->built);
    return store;
}

static void stacks_free(void *data)
{
    PathStacks *store = data;
    stacks_builder_clear(&store->built);
    g_free(store->stack_of_path);
    g_free(store);
}

const Stacks *call_paths_stacks(Report *report)
{
    static const ReportCache cache = {load_stacks, stacks_free};
    return report_cached(report, &cache);
}

guint32 call_path_stack(const Stacks *stacks, guint32 position)
{
    return ((const PathStacks *)stacks)->stack_of_path[position];
}
