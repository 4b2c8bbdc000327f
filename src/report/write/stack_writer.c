#include "report/write/stack_writer.h"

#include <stdint.h>

WrittenModule stack_writer_add_module(StackWriter *stacks, gint64 id, const char *path,
                                      const char *build_id)
{
    g_autofree char *valid = g_utf8_make_valid(path, -1);
    REPORT_ADD(stacks->writer, WEFT_MODULES, value_int(id), value_text(valid),
               value_text(build_id && *build_id ? build_id : NULL));
    return (WrittenModule){id, report_writer_string(stacks->writer, valid)};
}

/* Without a name, the function's address stands in, so that its samples still add up. */
void stack_writer_add_frame(StackWriter *stacks, gint64 id, FrameToWrite frame)
{
    gboolean has_name = frame.name && *frame.name;
    g_autofree char *shown = has_name ? g_utf8_make_valid(frame.name, -1)
                             : frame.has_addresses
                                 ? g_strdup_printf("0x%jx", (uintmax_t)frame.function_start)
                                 : g_strdup("[unresolved]");
    REPORT_ADD(stacks->writer, WEFT_FRAMES, .id = value_int(id),
               .symbol = value_int(report_writer_string(stacks->writer, shown)),
               .module = value_int(frame.module.path_id),
               .kernelMode = value_int(frame.method == UNWOUND_BY_KERNEL),
               .unresolved = value_int(!has_name), .specialEntry = value_int(0),
               .originalIP = value_int_if(frame.has_addresses, (gint64)frame.address_in_process),
               .unwindMethod = value_int_if(frame.method != NOT_UNWOUND, frame.method),
               .moduleId = value_int(frame.module.id),
               .address = value_int_if(frame.has_addresses, (gint64)frame.address_in_file),
               .kind = value_int_if(frame.role != FRAME_ROLE_NATIVE, frame.role));
}

void stack_writer_add_stack(StackWriter *stacks, gint64 id, gint64 source, const gint64 *frame_ids,
                            size_t depth)
{
    REPORT_ADD(stacks->writer, WEFT_STACKS, value_int(id), value_int(source),
               value_int(stacks->position_count + 1), value_int((gint64)depth));
    for (size_t i = 0; i < depth; i++) {
        REPORT_ADD(stacks->writer, WEFT_STACK_FRAMES, .frameId = value_int(frame_ids[i]));
        stacks->has_broken_stacks |= frame_ids[i] == BROKEN_FRAME_ID;
    }
    stacks->position_count += (gint64)depth;
    if ((guint64)source < STACK_SOURCE_COUNT && depth)
        stacks->has_stacks[source] = TRUE;
}

void stack_writer_finish(StackWriter *stacks, gboolean has_samples)
{
    if (stacks->has_broken_stacks) {
        Value name = value_int(report_writer_string(stacks->writer, BROKEN_STACK_NAME));
        REPORT_ADD(stacks->writer, WEFT_FRAMES, .id = value_int(BROKEN_FRAME_ID), .symbol = name,
                   .module = name, .kernelMode = value_int(0), .unresolved = value_int(0),
                   .specialEntry = value_int(1));
    }
    stacks->has_stacks[STACK_SOURCE_SAMPLE] = has_samples && stacks->position_count;
    for (StackSource source = 0; source < STACK_SOURCE_COUNT; source++) {
        if (stacks->has_stacks[source])
            report_writer_execute(stacks->writer, schema_create_callchain_view_sql(source));
    }
}
