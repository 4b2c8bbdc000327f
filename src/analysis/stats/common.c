#include "analysis/stats/common.h"

Table *trace_new(const StatsQuery *query, const TableColumn *columns, size_t expected_rows)
{
    Table *table = table_new(columns);
    table->drain = query->drain;
    table->expected_rows = expected_rows;
    return table;
}

void table_add_thread(Table *table, Report *report, gint64 global_tid)
{
    gint64 priority;
    gboolean has_priority = report_thread_priority(report, global_tid, &priority);
    TABLE_ADD(table, cell_pid(report, global_tid), cell_tid(report, global_tid),
              value_int_if(has_priority, priority),
              value_text(report_thread_name(report, global_tid)));
}

void table_add_nesting(Table *table, const NvtxRange *range, gint64 child_count)
{
    gint64 ids[MAX_LEVELS_SHOWN];
    ids[0] = range->rowid;
    size_t count = 1;
    const NvtxRange *outer = nvtx_parent(range);
    for (; outer && count < MAX_LEVELS_SHOWN; outer = nvtx_parent(outer))
        ids[count++] = outer->rowid;
    g_autoptr(GString) stack = g_string_new(outer ? "..." : "");
    while (count)
        g_string_append_printf(stack, ":%jd", (intmax_t)ids[--count]);

    gboolean nests = range->label->style == RANGE_PUSH_POP;
    TABLE_ADD(table, value_int_if(nests, range->level), value_int_if(nests, child_count),
              value_int(range->rowid),
              nvtx_parent(range) ? value_int(nvtx_parent(range)->rowid) : (Value){0},
              value_text(stack->str));
}

gboolean set_caller_cells(Report *report, StacksKind kind, gint64 callchain, Value *cells)
{
    const Stacks *stacks = report_stacks(report, kind);
    const Frame *caller = stacks_own_caller(stacks, stacks_find(stacks, callchain));
    cells[0] = value_text(caller ? caller->function : NULL);
    cells[1] = value_text(caller ? frame_module_name(caller) : NULL);
    return caller != NULL;
}

const char *kernel_name(const StatsQuery *query, const GpuOperation *kernel)
{
    const char *name = kernel_task_name(query, kernel->task);
    if (!(query->variants & VARIANT_NVTX_NAME) || !kernel->call)
        return name;
    const NvtxRange *range =
        nvtx_range_at(report_nvtx_ranges(query->report), kernel->call->thread, kernel->call->start);
    return range ? report_intern_printf(query->report, "%s/%s", range->label->text, name) : name;
}

const char *launch_shape(Report *report, const guint32 *size)
{
    return report_intern_printf(report, "%4u %4u %4u", size[0], size[1], size[2]);
}
