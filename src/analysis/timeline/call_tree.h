/* The sampled stacks of a stretch of time, merged into a tree of functions. */
#pragma once

#include "analysis/timeline/lane.h"
#include "analysis/timeline/profile_kinds.h"

typedef struct {
    const char *name; /* by frame_label */
    const char *module;
    gboolean is_inlined; /* wherever it was met */
    const Frame *frame;  /* in its heaviest stack, for the file and line */
    guint64 heaviest_stack;
} TreeFunction;

typedef struct {
    guint32 depth; /* from 1 */
    guint32 function;
    guint64 total;
    guint64 self; /* the weight of the stacks that end here */
} TreeNode;

typedef struct {
    guint64 total;
    GArray *functions;
    /* Depth first, heaviest first. Those under a ten-thousandth of the total are left out. */
    GArray *nodes;
    Profile *profile; /* has the unit, and holds the frames */
} CallTree;

typedef enum {
    TREE_TOP_DOWN,  /* a node's children are what it calls */
    TREE_BOTTOM_UP, /* they are what calls it */
} TreeDirection;

CallTree *call_tree_new(Report *report, TimeWindow window, Group scope, TreeDirection direction,
                        ProfileKind kind);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)
