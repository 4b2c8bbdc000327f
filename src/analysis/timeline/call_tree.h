/* The weighted stacks of a stretch of time, merged into a tree of functions. */
#pragma once

#include "analysis/timeline/lane.h"
#include "analysis/timeline/profile_kinds.h"

typedef enum {
    TREE_TOP_DOWN,  /* a node's children are what it calls */
    TREE_BOTTOM_UP, /* they are what calls it */
} TreeDirection;

typedef struct {
    TimeWindow window;
    Group scope;
    TreeDirection direction;
    ProfileKind kind;
    gboolean hides_inlined, shows_interpreter;
    /* Those of a node of an earlier tree, for what lies under it; zeros for the whole. */
    guint32 stack, depth;
    guint least_part; /* if set, a node with less than one in so many of the total is left out */
    guint most_nodes; /* once it has so many, no more get their children */
} TreeRequest;

typedef struct {
    const char *name; /* by frame_label */
    const char *module;
    gboolean is_inlined; /* wherever it was met */
} TreeFunction;

typedef struct {
    guint32 depth; /* from 1 */
    guint32 function;
    guint64 total;
    guint64 self;       /* the weight of the stacks that end here */
    guint32 stack;      /* one that passes through it */
    const Frame *frame; /* at the line that has the most of `total` */
} TreeNode;

typedef struct {
    guint64 total;
    Array *functions;
    /* Depth first, heaviest first. A node has all its children or none, and the heaviest have them.
     */
    Array *nodes;
    Profile *profile; /* has the unit, and holds the frames */
} CallTree;

/* The profile that the tree is made of. It borrows the request. */
Profile *call_tree_profile(Report *report, const TreeRequest *request);
CallTree *call_tree_new(Report *report, const TreeRequest *request);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)
