/* Folded stacks: "thread;outer;inner WEIGHT" on each line, as flame graph tools read. */
#include "base/message.h"
#include "export/stacks/flame.h"

static gboolean write_folded(const ExportRequest *request, Sink *sink, GError **error)
{
    g_autoptr(Profile) profile = choose_profile(request, error);
    if (!profile)
        return FALSE;
    g_autoptr(Array) nodes = flame_new(profile);
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(Array) length_at_depth = array_new(sizeof(size_t));

    for (guint i = 1; i < nodes->len; i++) {
        const FlameNode *node = &array_index(nodes, FlameNode, i);
        g_string_truncate(stack, *(size_t *)array_slot(length_at_depth, node->depth - 1));
        if (node->depth > 1)
            g_string_append_c(stack, ';');
        size_t name_start = stack->len;
        append_printable(stack, node->frame.function, -1);
        g_strdelimit(stack->str + name_start, ";", ':');
        *(size_t *)array_slot(length_at_depth, node->depth) = stack->len;

        if (node->self) {
            sink_bytes(sink, stack->str, stack->len);
            sink_char(sink, ' ');
            sink_integer(sink, node->self);
            sink_char(sink, '\n');
        }
    }
    return TRUE;
}

const ExportFormat folded_format = {.name = "folded",
                                    .suffix = ".folded",
                                    .takes = EXPORT_TAKES_WINDOW | EXPORT_TAKES_STACKS,
                                    .write = write_folded};
