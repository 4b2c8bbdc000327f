/*
 * The stacks are split by their function one depth at a time, and light groups are dropped on the
 * way. So the whole tree, which can have tens of millions of nodes, never exists.
 */
#include "analysis/timeline/call_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/arrays.h"
#include "model/profiles/hexagon_paths.h"
#include "model/stacks/stacks.h"

enum {
    LIGHTEST_SHARE = 10000,
    MAX_NODES = 200000,
};

#define STACK_ENDS G_MAXUINT32

typedef struct {
    guint32 stack;
    guint32 function; /* at the depth that is being split */
    guint64 weight;
} WeighedStack;

/* A node, and the run of stacks that pass through it. */
typedef struct {
    TreeNode node;
    guint first, end;
} Branch;

typedef struct {
    Report *report;
    const Stacks *stacks;
    TreeDirection direction;
    CallTree *tree;
    GArray *weighed;
    GArray *pending; /* Branches; the last is next */
    KeySet function_keys;
    guint32 *function_of_frame; /* plus one; 0 until it is looked up */
} Builder;

static gboolean is_in_scope(Group scope, gint64 thread)
{
    return scope.kind == GROUP_REPORT || group_contains(scope, group_of_id(thread));
}

/* Cycles and samples do not add up. In a merge of both, a recorded process shows its samples. */
static gboolean shows_cycles(Report *report, Group scope)
{
    if (!report_has_call_paths(report) || scope.kind == GROUP_REPORT)
        return report_has_call_paths(report);
    foreach(const Sample, sample, report_samples(report))
    {
        if (is_in_scope(scope, sample->thread))
            return FALSE;
    }
    return TRUE;
}

static void add_samples(Report *report, TimeWindow window, Group scope, guint64 *weights)
{
    const GArray *samples = report_samples(report);
    guint first = first_at_time(samples, window.start);
    for (guint i = first; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        if (sample->time > window.end)
            break;
        if (is_in_scope(scope, sample->thread))
            weights[sample->stack] += sample->weight;
    }
}

static void add_cycles(Report *report, TimeWindow window, Group scope, guint64 *weights)
{
    g_autoptr(GArray) all = call_paths_stack_cycles(report, window);
    for (guint i = 0; i < all->len; i++) {
        const StackCycles *each = &g_array_index(all, StackCycles, i);
        if (is_in_scope(scope, each->thread))
            weights[each->stack] += each->cycles;
    }
}

static void add_times(const TimedStacks *timed, Group scope, guint64 *weights)
{
    for (guint i = 0; i < timed->times->len; i++) {
        const StackTime *each = &g_array_index(timed->times, StackTime, i);
        if (is_in_scope(scope, each->thread))
            weights[each->stack] += each->time;
    }
}

static void weigh_stacks(Builder *builder, TimeWindow window, Group scope)
{
    Report *report = builder->report;
    g_autofree guint64 *weights = g_new0(guint64, builder->stacks->stack_count);
    if (builder->tree->timed)
        add_times(builder->tree->timed, scope, weights);
    else
        (builder->tree->counts_cycles ? add_cycles : add_samples)(report, window, scope, weights);
    for (guint32 stack = 0; stack < builder->stacks->stack_count; stack++) {
        builder->tree->total += weights[stack];
        if (weights[stack])
            g_array_append_vals(builder->weighed, &(WeighedStack){stack, 0, weights[stack]}, 1);
    }
}

/* Bottom-up, a function's samples belong together whether it was inlined or not. */
static guint32 number_function(Builder *builder, const Frame *frame)
{
    const char *name = frame_label(builder->report, frame);
    gboolean is_apart = builder->direction == TREE_TOP_DOWN && frame->is_inlined;
    guint32 number = key_set_add(&builder->function_keys,
                                 KEY_OF((gintptr)name, (gintptr)frame->module, is_apart));
    TreeFunction *function = array_slot(builder->tree->functions, number);
    if (!function->name)
        *function = (TreeFunction){name, frame->module, TRUE, frame};
    function->is_inlined &= frame->is_inlined;
    return number;
}

static guint32 function_at(Builder *builder, const WeighedStack *weighed, guint32 depth)
{
    const Stack *stack = &builder->stacks->stacks[weighed->stack];
    if (depth >= stack->depth)
        return STACK_ENDS;
    guint32 position =
        stack->frames[builder->direction == TREE_BOTTOM_UP ? depth : stack->depth - 1 - depth];
    const Frame *frame = &builder->stacks->frames[position];
    if (!builder->function_of_frame[position])
        builder->function_of_frame[position] = number_function(builder, frame) + 1;
    guint32 number = builder->function_of_frame[position] - 1;
    TreeFunction *function = &g_array_index(builder->tree->functions, TreeFunction, number);
    if (weighed->weight > function->heaviest_stack) {
        function->heaviest_stack = weighed->weight;
        function->frame = frame;
    }
    return number;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const WeighedStack *)left)->function, ((const WeighedStack *)right)->function);
}

static int compare_branches(const void *left, const void *right)
{
    const TreeNode *a = &((const Branch *)left)->node, *b = &((const Branch *)right)->node;
    return COMPARE(a->total, b->total) ?: COMPARE(b->function, a->function);
}

/* Queues the children of `branch`, and finds its self weight. */
static void split(Builder *builder, Branch *branch)
{
    WeighedStack *all = &g_array_index(builder->weighed, WeighedStack, 0);
    gboolean forks = FALSE;
    for (guint i = branch->first; i < branch->end; i++) {
        all[i].function = function_at(builder, &all[i], branch->node.depth);
        forks |= all[i].function != all[branch->first].function;
    }
    if (forks)
        qsort(all + branch->first, branch->end - branch->first, sizeof *all, compare_functions);

    GArray *pending = builder->pending;
    guint earlier = pending->len;
    for (guint i = branch->first; i < branch->end;) {
        Branch child = {{branch->node.depth + 1, all[i].function}, .first = i};
        for (; i < branch->end && all[i].function == child.node.function; i++)
            child.node.total += all[i].weight;
        child.end = i;
        if (child.node.function == STACK_ENDS)
            branch->node.self = child.node.total;
        else if (child.node.total >= builder->tree->total / LIGHTEST_SHARE)
            g_array_append_val(pending, child);
    }
    if (pending->len > earlier + 1)
        qsort(&g_array_index(pending, Branch, earlier), pending->len - earlier, sizeof(Branch),
              compare_branches);
}

CallTree *call_tree_new(Report *report, TimeWindow window, Group scope, TreeDirection direction,
                        TreeWeight weight)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->functions = g_array_new(FALSE, FALSE, sizeof(TreeFunction));
    tree->nodes = g_array_new(FALSE, FALSE, sizeof(TreeNode));
    tree->counts_cycles = weight == TREE_OF_CPU && shows_cycles(report, scope);
    if (weight != TREE_OF_CPU)
        tree->timed = timed_stacks_new(report, window,
                                       TIMED_WITH_INLINED |
                                           (weight == TREE_OF_WALL_CLOCK ? TIMED_ON_CPU_TOO : 0));
    const Stacks *stacks = tree->timed ? &tree->timed->stacks
                           : tree->counts_cycles
                               ? call_paths_stacks(report)
                               : report_stacks_with_inlined(report, STACKS_OF_SAMPLES);
    g_autoptr(GArray) weighed = g_array_sized_new(FALSE, FALSE, sizeof(WeighedStack), 1);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Branch));
    g_autofree guint32 *function_of_frame = g_new0(guint32, stacks->frame_count);
    Builder builder = {
        report, stacks, direction, tree, weighed, pending, .function_of_frame = function_of_frame};

    weigh_stacks(&builder, window, scope);
    split(&builder, &(Branch){.end = weighed->len});
    while (pending->len && tree->nodes->len < MAX_NODES) {
        Branch branch = g_array_index(pending, Branch, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        split(&builder, &branch);
        g_array_append_val(tree->nodes, branch.node);
    }
    key_set_clear(&builder.function_keys);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    if (!tree)
        return;
    g_array_unref(tree->functions);
    g_array_unref(tree->nodes);
    timed_stacks_free(tree->timed);
    g_free(tree);
}
