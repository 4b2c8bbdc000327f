/* Call trees, and the choice of stacks that the source listing shares with them. */
#include "base/containers/arrays.h"
#include "model/stacks/sample_types.h"
#include "server/routes.h"

enum {
    MAX_NODES = 30000, /* the page asks for what lies under a node once it is opened */
};

/* By ProfileKind. */
static GStrv profile_kind_names(Report *report)
{
    g_autoptr(GString) names = g_string_new(PROFILE_KIND_CHOICES);
    for (guint i = 0; i < report_sample_types(report)->len; i++)
        g_string_append_printf(names, "|type-%u", i);
    return g_strsplit(names->str, "|", -1);
}

TreeRequest request_tree(Request *request)
{
    static const char *const switches[] = {"0", "1", NULL};
    g_auto(GStrv) kinds = profile_kind_names(request->report);
    TreeRequest tree = {request_window(request), .most_nodes = MAX_NODES};
    tree.direction =
        request_choice(request, "direction", (const char *[]){"top-down", "bottom-up", NULL});
    tree.kind = request_choice(request, "stacks", (const char **)kinds);
    tree.hides_inlined = (gboolean)request_choice(request, "plain", switches);
    tree.shows_interpreter = (gboolean)request_choice(request, "interpreter", switches);
    if (*request_text(request, "depth")) {
        tree.stack = request_integer(request, "stack", 0, G_MAXINT32);
        tree.depth = request_integer(request, "depth", 0, G_MAXINT32);
    }
    if (!group_key_parse(request_text(request, "scope"), &tree.scope))
        request_refuse(request, "scope must be the key of a group");
    return tree;
}

json_t *route_call_tree(Request *request)
{
    TreeRequest wanted = request_tree(request);
    g_autoptr(CallTree) tree = request->error ? NULL : call_tree_new(request->report, &wanted);
    if (!tree || !report_check(request->report, &request->error))
        return NULL;
    g_auto(KeySet) sent = {0};
    json_t *functions = json_array(), *nodes = json_array();
    foreach(const TreeNode, node, tree->nodes)
    {
        const TreeFunction *function = &array_index(tree->functions, TreeFunction, node->function);
        Frame frame = *node->frame;
        frame.function = function->name;
        frame.is_inlined = function->is_inlined;
        guint32 number =
            key_set_add(&sent, KEY_OF(node->function, (gintptr)frame.file, frame.line));
        if (number == json_array_size(functions))
            json_array_append_new(functions, json_of_frame(&frame));
        json_array_append_new(nodes,
                              json_pack("[iiIIi]", node->depth, number, (json_int_t)node->total,
                                        (json_int_t)node->self, node->stack));
    }
    return json_pack("{sI ss so so so}", "total", (json_int_t)tree->total, "unit",
                     weight_unit_name(tree->profile->unit), "name",
                     json_of_text(tree->profile->names.weight ?: ""), "functions", functions,
                     "nodes", nodes);
}
