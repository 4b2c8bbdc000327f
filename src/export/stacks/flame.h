/* A profile's stacks merged by name into a tree, and laid out as in a flame graph. */
#pragma once

#include "export/stacks/chosen_profile.h"

typedef struct {
    Frame frame;    /* of the first path that came here; at depth 1, the path's root label */
    guint32 parent; /* only while the tree is built */
    guint32 depth;
    /* In samples, or nanoseconds of OS calls. */
    gint64 offset; /* what lies to its left */
    gint64 total;
    gint64 self;
    guint32 number; /* its position until the tree was laid out */
} FlameNode;

/* FlameNodes, each before its children, and those by name. The first is the root. */
Array *flame_new(const Profile *profile);

/* The same in steps: a root, a child for each interned name, and then their places. */
Array *flame_new_root(void);
guint32 flame_enter(Array *nodes, KeySet *children, guint32 parent, const Frame *frame,
                    gint64 weight);
void flame_lay_out(Array *nodes);
