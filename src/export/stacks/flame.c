#include "export/stacks/flame.h"

#include "base/containers/sorting.h"

#define NODE(nodes, position) (&array_index(nodes, FlameNode, position))

guint32 flame_enter(Array *nodes, KeySet *children, guint32 parent, const Frame *frame,
                    gint64 weight)
{
    guint32 child = 1 + key_set_add(children, KEY_OF(parent, (gintptr)frame->function));
    if (child == nodes->len)
        array_append(nodes, &(FlameNode){*frame, parent, NODE(nodes, parent)->depth + 1}, 1);
    NODE(nodes, child)->number = child;
    NODE(nodes, child)->frame.is_inlined &= frame->is_inlined;
    NODE(nodes, child)->total += weight;
    return child;
}

Array *flame_new_root(void)
{
    Array *nodes = array_new(sizeof(FlameNode));
    return array_append(nodes, &(FlameNode){{"all", "", .is_marker = TRUE}}, 1);
}

/* Parents come before their children. */
static Array *merge_stacks(const Profile *profile)
{
    Array *nodes = flame_new_root();
    g_auto(KeySet) children = {0};
    g_auto(FrameLister) lister = frame_lister_init(profile);
    for (guint i = 0; i < profile->sums->len; i++) {
        const WeightedStack *sum = &array_index(profile->sums, WeightedStack, i);
        gint64 weight = MIN(sum->weight, G_MAXINT64 - NODE(nodes, 0)->total);
        if (weight == 0)
            continue;
        NODE(nodes, 0)->total += weight;

        Frame thread = {profile_root_label(profile, sum), "", .is_marker = TRUE};
        guint32 node = flame_enter(nodes, &children, 0, &thread, weight);
        const Array *frames = list_frames(&lister, sum);
        for (guint depth = 0; depth < frames->len; depth++)
            node = flame_enter(nodes, &children, node, &array_index(frames, Frame, depth), weight);
        NODE(nodes, node)->self += weight;
    }
    return nodes;
}

static int compare_siblings(const void *left, const void *right)
{
    const FlameNode *a = *(FlameNode *const *)left, *b = *(FlameNode *const *)right;
    return COMPARE(a->parent, b->parent) ?: strcmp(a->frame.function, b->frame.function);
}

static void place(Array *nodes)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(nodes->len);
    for (guint i = 1; i < nodes->len; i++)
        g_ptr_array_add(order, NODE(nodes, i));
    g_ptr_array_sort(order, compare_siblings);

    const FlameNode *previous = NULL;
    for (guint i = 0; i < order->len; i++) {
        FlameNode *node = order->pdata[i];
        node->offset = previous && previous->parent == node->parent
                           ? previous->offset + previous->total
                           : NODE(nodes, node->parent)->offset;
        previous = node;
    }
}

static int compare_places(const void *left, const void *right)
{
    const FlameNode *a = left, *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->depth, b->depth);
}

void flame_lay_out(Array *nodes)
{
    place(nodes);
    sort_array(nodes, compare_places);
}

Array *flame_new(const Profile *profile)
{
    Array *nodes = merge_stacks(profile);
    flame_lay_out(nodes);
    return nodes;
}
