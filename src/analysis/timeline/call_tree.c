/*
 * The stacks are split by their function one depth at a time, the heaviest group first. So the
 * whole tree, which can have tens of millions of nodes, never exists.
 */
#include "analysis/timeline/call_tree.h"

#include "base/containers/arrays.h"
#include "base/containers/heap.h"
#include "model/profiles/hexagon_paths.h"

#define STACK_ENDS G_MAXUINT32

/* What a frame is at in the tree. */
typedef struct {
    guint32 function, line; /* each plus one; 0 until it is looked up */
} FramePlace;

typedef struct {
    guint32 stack;
    FramePlace place; /* at the depth that is being split */
    guint64 weight;
} TreeStack;

/* A node, the run of stacks that pass through it, and the run of its children. */
typedef struct {
    TreeNode node;
    guint first, end;
    guint first_child, child_count;
} Branch;

typedef struct {
    Report *report;
    const Stacks *stacks;
    TreeDirection direction;
    CallTree *tree;
    TreeStack *tree_stacks;
    Array *branches;
    TimeHeap unsplit;
    guint64 lightest;
    KeySet function_keys, line_keys;
    FramePlace *places; /* by frame */
} Builder;

static gboolean is_in_scope(gint64 thread, const void *scope)
{
    return group_contains(*(const Group *)scope, group_of_id(thread));
}

Profile *call_tree_profile(Report *report, const TreeRequest *request)
{
    const Group *scope = &request->scope;
    ProfileQuery query = {request->window, .with_inlined = !request->hides_inlined,
                          .wants = scope->kind == GROUP_REPORT ? NULL : is_in_scope, scope,
                          request->shows_interpreter};
    if (request->kind != PROFILE_OF_CPU)
        return profile_of_kind(report, query, request->kind);
    /* Cycles and samples do not add up. In a merge of both, a recorded process shows its samples.
     */
    gboolean shows_cycles = report_has_call_paths(report);
    const Array *samples = report_samples(report);
    for (guint i = 0; shows_cycles && query.wants && i < samples->len; i++)
        shows_cycles = !is_in_scope(array_index(samples, Sample, i).thread, scope);
    return (shows_cycles ? profile_of_cycles : profile_of_samples)(report, query);
}

/* Bottom-up, a function's samples belong together whether it was inlined or not. */
static FramePlace number_frame(Builder *builder, const Frame *frame)
{
    const char *name = frame_label(builder->report, frame);
    gboolean is_apart = builder->direction == TREE_TOP_DOWN && frame->is_inlined;
    guint32 number = key_set_add(&builder->function_keys,
                                 KEY_OF((gintptr)name, (gintptr)frame->module, is_apart));
    TreeFunction *function = array_slot(builder->tree->functions, number);
    if (!function->name)
        *function = (TreeFunction){name, frame->module, TRUE};
    function->is_inlined &= frame->is_inlined;
    return (FramePlace){1 + number, 1 + key_set_add(&builder->line_keys,
                                                    KEY_OF((gintptr)frame->file, frame->line))};
}

/* `depth` counts from 0, and is within the stack. */
static guint32 frame_at(const Builder *builder, guint32 number, guint32 depth)
{
    const Stack *stack = &builder->stacks->stacks[number];
    return stack->frames[builder->direction == TREE_BOTTOM_UP ? depth : stack->depth - 1 - depth];
}

static FramePlace place_at(Builder *builder, guint32 stack, guint32 depth)
{
    if (depth >= builder->stacks->stacks[stack].depth)
        return (FramePlace){STACK_ENDS};
    guint32 position = frame_at(builder, stack, depth);
    if (!builder->places[position].function)
        builder->places[position] = number_frame(builder, &builder->stacks->frames[position]);
    return builder->places[position];
}

static int compare_places(const void *left, const void *right)
{
    const FramePlace *a = &((const TreeStack *)left)->place,
                     *b = &((const TreeStack *)right)->place;
    return COMPARE(a->function, b->function) ?: COMPARE(a->line, b->line);
}

static int compare_branches(const void *left, const void *right)
{
    const TreeNode *a = &((const Branch *)left)->node, *b = &((const Branch *)right)->node;
    return COMPARE(b->total, a->total) ?: COMPARE(a->function, b->function);
}

/* Takes the stacks from `first` on that are in the same function at `depth`. */
static Branch take_branch(const Builder *builder, guint first, guint end, guint32 depth)
{
    const TreeStack *all = builder->tree_stacks;
    Branch branch = {{depth + 1, all[first].place.function - 1}, first, first};
    guint64 at_line = 0, most = 0;
    for (guint i = first; i < end && all[i].place.function == all[first].place.function; i++) {
        at_line =
            all[i].weight + (i > first && all[i].place.line == all[i - 1].place.line) * at_line;
        if (at_line >= most) {
            most = at_line;
            branch.node.stack = all[i].stack;
        }
        branch.node.total += all[i].weight;
        branch.node.self +=
            (builder->stacks->stacks[all[i].stack].depth == depth + 1) * all[i].weight;
        branch.end++;
    }
    branch.node.frame = &builder->stacks->frames[frame_at(builder, branch.node.stack, depth)];
    return branch;
}

static Branch *branch_at(const Builder *builder, guint position)
{
    return &array_index(builder->branches, Branch, position);
}

static void split(Builder *builder, guint position)
{
    const Branch parent = *branch_at(builder, position);
    TreeStack *all = builder->tree_stacks;
    gboolean differs = FALSE;
    for (guint i = parent.first; i < parent.end; i++) {
        all[i].place = place_at(builder, all[i].stack, parent.node.depth);
        differs |= compare_places(&all[i], &all[parent.first]) != 0;
    }
    if (differs)
        qsort(all + parent.first, parent.end - parent.first, sizeof *all, compare_places);

    guint first_child = builder->branches->len;
    for (guint i = parent.first; i < parent.end && all[i].place.function != STACK_ENDS;) {
        Branch child = take_branch(builder, i, parent.end, parent.node.depth);
        array_append(builder->branches, &child, child.node.total >= builder->lightest);
        i = child.end;
    }
    guint count = builder->branches->len - first_child;
    qsort(branch_at(builder, first_child), count, sizeof(Branch), compare_branches);
    branch_at(builder, position)->first_child = first_child;
    branch_at(builder, position)->child_count = count;
    for (guint i = first_child; i < first_child + count; i++) {
        const TreeNode *node = &branch_at(builder, i)->node;
        if (node->self < node->total)
            heap_push(&builder->unsplit,
                      (HeapEntry){-(gint64)MIN(node->total, G_MAXINT64), node->depth, i});
    }
}

static void list_depth_first(const Builder *builder)
{
    g_autoptr(Array) next = array_new(sizeof(guint));
    for (guint position = 0;;) {
        const Branch *branch = branch_at(builder, position);
        array_append(builder->tree->nodes, &branch->node, position > 0);
        for (guint child = branch->first_child + branch->child_count;
             child-- > branch->first_child;)
            array_add(next, child);
        if (!next->len)
            return;
        position = array_index(next, guint, next->len - 1);
        array_set_size(next, next->len - 1);
    }
}

static gboolean is_under(Builder *builder, guint32 stack, const TreeRequest *request)
{
    for (guint32 depth = 0; depth < request->depth; depth++) {
        guint32 function = place_at(builder, stack, depth).function;
        if (function == STACK_ENDS || request->stack >= builder->stacks->stack_count ||
            function != place_at(builder, request->stack, depth).function)
            return FALSE;
    }
    return TRUE;
}

CallTree *call_tree_new(Report *report, const TreeRequest *request)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->functions = array_new(sizeof(TreeFunction));
    tree->nodes = array_new(sizeof(TreeNode));
    tree->profile = call_tree_profile(report, request);
    const Stacks *stacks = tree->profile->stacks;
    bulk_autofree TreeStack *tree_stacks = bulk_new0(TreeStack, tree->profile->sums->len + 1);
    g_autoptr(Array) branches = array_new(sizeof(Branch));
    bulk_autofree FramePlace *places = bulk_new0(FramePlace, stacks->frame_count);
    Builder builder = {report,      stacks,   request->direction, tree,
                       tree_stacks, branches, .places = places};

    Branch root = {{request->depth}};
    foreach(const WeightedStack, sum, tree->profile->sums)
    {
        if (!is_under(&builder, sum->stack, request))
            continue;
        tree->total += sum->weight;
        tree_stacks[root.end++] = (TreeStack){sum->stack, .weight = sum->weight};
    }
    builder.lightest = request->least_part ? tree->total / request->least_part : 0;
    array_add(branches, root);
    split(&builder, 0);
    while (builder.unsplit.count && branches->len <= request->most_nodes)
        split(&builder, heap_pop(&builder.unsplit).item);
    list_depth_first(&builder);
    g_free(builder.unsplit.entries);
    key_set_clear(&builder.function_keys);
    key_set_clear(&builder.line_keys);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    if (!tree)
        return;
    array_unref(tree->functions);
    array_unref(tree->nodes);
    profile_free(tree->profile);
    g_free(tree);
}
