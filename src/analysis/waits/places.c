/* Servers wait through one wrapper. This finds the callers that tell such waits apart. */
#include "analysis/waits/names.h"

enum {
    MOST_NAMES = 4,
    /* A caller counts if it waited for this part of the recording. */
    LEAST_PART = 200,
};

/* In a tree of callers, whose roots are the functions that wait. */
typedef struct {
    const char *name;
    guint32 callee;  /* its number, or NOBODY */
    guint32 callers; /* how many count */
    gint64 time;
} Node;

typedef struct {
    guint32 stack, length;
    guint32 nodes[MOST_NAMES];
} Chain;

static Chain add_chain(Namer *namer, Groups *tree, guint32 stack, gint64 time)
{
    Chain chain = {stack};
    guint32 depth = 0, callee = NOBODY;
    const char *last = NULL;
    for (const Frame *frame; chain.length < MOST_NAMES &&
                             (frame = next_users_frame(namer->waits->stacks, stack, &depth));) {
        const char *name = name_of_frame(namer, frame);
        if (name == last || (last && frame->is_unresolved) || g_str_equal(name, "_start"))
            continue;
        Node *node = groups_get(tree, KEY_OF(callee, (gintptr)name));
        *node = (Node){name, callee, .time = saturating_add(node->time, time)};
        chain.nodes[chain.length++] = callee = node - (Node *)tree->records->data;
        last = name;
    }
    return chain;
}

static void name_chain(Namer *namer, const Node *nodes, const Chain *chain)
{
    guint32 length = chain->length;
    while (length > 1 && nodes[chain->nodes[length - 2]].callers < 2)
        length--;
    if (length < 2)
        return;
    g_autoptr(GString) place = g_string_new(nodes[chain->nodes[0]].name);
    for (guint32 i = 1; i < length; i++)
        g_string_append_printf(place, " from %s", nodes[chain->nodes[i]].name);
    namer->of_stack[chain->stack].place = report_intern(namer->waits->report, place->str);
}

void find_places(Namer *namer)
{
    const Waits *waits = namer->waits;
    const gint64 *times = (const gint64 *)waits->time_by_stack->data;
    g_auto(Groups) tree = groups_init(sizeof(Node), NULL);
    g_autoptr(Array) chains = array_new(sizeof(Chain));
    for (guint32 stack = 1; stack < waits->stacks->stack_count; stack++) {
        if (!times[stack] || waits->stacks->stacks[stack].has_python)
            continue;
        Chain chain = add_chain(namer, &tree, stack, times[stack]);
        array_add(chains, chain);
    }
    Node *nodes = (Node *)tree.records->data;
    foreach(const Node, node, tree.records)
    {
        if (node->callee != NOBODY && node->time > waits->end / LEAST_PART)
            nodes[node->callee].callers++;
    }
    foreach(const Chain, chain, chains) name_chain(namer, nodes, chain);
}
