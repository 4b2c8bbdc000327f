#include "record/stacks/mapping_rows.h"

/* A mapping that mprotect has cut up gives the same row for each piece. */
static void add_row(Rows *rows, guint32 pid, const Mapping *mapping)
{
    const Module *module = mapping->module;
    CodeSegment whole = {mapping->offset, mapping->offset, mapping->end - mapping->start};
    const CodeSegment *segment = code_segments_at_offset(module->code, mapping->offset) ?: &whole;
    ROWS_ADD(rows, WEFT_MAPPINGS, .globalPid = row_int(global_pid(pid)),
             .module = rows_string(rows, module->path),
             .loadAddress = row_int((gint64)(mapping->start - (mapping->offset - segment->offset))),
             .address = row_int((gint64)segment->address), .size = row_int((gint64)segment->size));
}

void mapping_rows_add(Rows *rows, guint32 pid, AddressSpace *space)
{
    for (guint i = 0; !space->is_recorded && i < space->mappings->len; i++) {
        Mapping *mapping = &array_index(space->mappings, Mapping, i);
        if (mapping->recorded_pid != pid && mapping->module && mapping->module->path[0] == '/')
            add_row(rows, pid, mapping);
        mapping->recorded_pid = pid;
    }
    space->is_recorded = TRUE;
}
