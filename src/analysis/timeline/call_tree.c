/*
 * The stacks are split by their function one depth at a time, and light groups are dropped on the
 * way. So the whole tree, which can have tens of millions of nodes, never exists.
 */
#include "analysis/timeline/call_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers/arrays.h"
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
} TreeStack;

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
    GArray *tree_stacks;
    GArray *pending; /* Branches; the last is next */
    KeySet function_keys;
    guint32 *function_of_frame; /* plus one; 0 until it is looked up */
} Builder;

static gboolean is_in_scope(gint64 thread, const void *scope)
{
    return group_contains(*(const Group *)scope, group_of_id(thread));
}

static Profile *profile_for(Report *report, TimeWindow window, const Group *scope, ProfileKind kind)
{
    ProfileQuery query = {window, .with_inlined = TRUE,
                          .wants = scope->kind == GROUP_REPORT ? NULL : is_in_scope, scope};
    if (kind != PROFILE_OF_CPU)
        return profile_of_kind(report, query, kind);
    /* Cycles and samples do not add up. In a merge of both, a recorded process shows its samples.
     */
    gboolean shows_cycles = report_has_call_paths(report);
    const GArray *samples = report_samples(report);
    for (guint i = 0; shows_cycles && query.wants && i < samples->len; i++)
        shows_cycles = !is_in_scope(g_array_index(samples, Sample, i).thread, scope);
    return (shows_cycles ? profile_of_cycles : profile_of_samples)(report, query);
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

static guint32 function_at(Builder *builder, const TreeStack *each, guint32 depth)
{
    const Stack *stack = &builder->stacks->stacks[each->stack];
    if (depth >= stack->depth)
        return STACK_ENDS;
    guint32 position =
        stack->frames[builder->direction == TREE_BOTTOM_UP ? depth : stack->depth - 1 - depth];
    const Frame *frame = &builder->stacks->frames[position];
    if (!builder->function_of_frame[position])
        builder->function_of_frame[position] = number_function(builder, frame) + 1;
    guint32 number = builder->function_of_frame[position] - 1;
    TreeFunction *function = &g_array_index(builder->tree->functions, TreeFunction, number);
    if (each->weight > function->heaviest_stack) {
        function->heaviest_stack = each->weight;
        function->frame = frame;
    }
    return number;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const TreeStack *)left)->function, ((const TreeStack *)right)->function);
}

static int compare_branches(const void *left, const void *right)
{
    const TreeNode *a = &((const Branch *)left)->node, *b = &((const Branch *)right)->node;
    return COMPARE(a->total, b->total) ?: COMPARE(b->function, a->function);
}

/* Queues the children of `branch`, and finds its self weight. */
static void split(Builder *builder, Branch *branch)
{
    TreeStack *all = &g_array_index(builder->tree_stacks, TreeStack, 0);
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
                        ProfileKind kind)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->functions = g_array_new(FALSE, FALSE, sizeof(TreeFunction));
    tree->nodes = g_array_new(FALSE, FALSE, sizeof(TreeNode));
    tree->profile = profile_for(report, window, &scope, kind);
    const Stacks *stacks = tree->profile->stacks;
    g_autoptr(GArray) tree_stacks = g_array_sized_new(FALSE, FALSE, sizeof(TreeStack), 1);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Branch));
    g_autofree guint32 *function_of_frame = g_new0(guint32, stacks->frame_count);
    Builder builder = {report,
                       stacks,
                       direction,
                       tree,
                       tree_stacks,
                       pending,
                       .function_of_frame = function_of_frame};

    foreach(const WeightedStack, sum, tree->profile->sums)
    {
        tree->total += sum->weight;
        g_array_append_vals(tree_stacks, &(TreeStack){sum->stack, 0, sum->weight}, 1);
    }
    split(&builder, &(Branch){.end = tree_stacks->len});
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
    profile_free(tree->profile);
    g_free(tree);
}
