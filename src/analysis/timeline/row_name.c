#include "analysis/timeline/row_name.h"

#include "model/events/gpu_work.h"
#include "model/events/nvtx_ranges.h"
#include "model/names.h"

static const char *name_of_id(Report *report, const TimedTable *table, gint64 id)
{
    if (!table->name_enum)
        return report_name(report, id);
    if (!g_str_equal(table->name_enum, "GENERIC_EVENT_TYPES"))
        return report_enum_label(report, table->name_enum, id);
    return report_generic_type_name(report, id)
               ?: report_intern_printf(report, "Type %jd", (intmax_t)id);
}

const char *timed_row_name(Report *report, const TimedTable *table, const ScanValue *text,
                           const ScanValue *text_id, const ScanValue *name_id)
{
    gboolean has_text = !scan_is_null(text) || !scan_is_null(text_id);
    if (!has_text && scan_is_null(name_id))
        return table->name_prefix ?: table->label;

    const char *name =
        has_text ? nvtx_text(report, text, text_id) : name_of_id(report, table, name_id->integer);
    if (table->family == FAMILY_CUDA && table->owner == OWNER_THREAD)
        return cuda_function_name(report, name);
    return table->name_prefix ? report_intern_printf(report, "%s%s", table->name_prefix, name)
                              : name;
}

const char *timed_queue_title(Report *report, const TimedTable *table, gint64 global_id,
                              const ScanValue *queue)
{
    if (scan_is_null(queue))
        return report_intern(report, table->label);
    const char *name = report_queue_name(report, global_id, table->queue_class, queue->integer);
    const char *kind = table->queue_class == EVENT_CLASS_OPENGL_CALL ? "context" : "queue";
    return name ? report_intern_printf(report, "%s, %s", table->label, name)
                : report_intern_printf(report, "%s, %s %jd", table->label, kind,
                                       (intmax_t)queue->integer);
}
