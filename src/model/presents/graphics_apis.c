#include "model/presents/graphics_apis.h"

#include "model/events/call_filter.h"
#include "report/enums.h"

const GraphicsApi graphics_apis[] = {
    {"OpenGL", EVENT_CLASS_OPENGL_CALL, "OPENGL_API", "OPENGL_WORKLOAD"},
    {"Vulkan", EVENT_CLASS_VULKAN_CALL, "VULKAN_API", "VULKAN_WORKLOAD"},
    {"Direct3D 12", EVENT_CLASS_DX12_CALL, "DX12_API", "DX12_WORKLOAD"},
    {"DXGI", -1, "DXGI_API"}, /* where Nsight puts Direct3D's presents on Windows */
    {0},
};

gboolean span_is_sound(gint64 start, gint64 end)
{
    return time_in_range(start) && time_in_range(end) && start <= end;
}

typedef struct {
    Report *report;
    const char *pattern;
    GArray **parts;
} Search;

static void search_part(Scan *scan, guint index, void *data)
{
    const Search *search = data;
    GArray *found = search->parts[index] = g_array_new(FALSE, FALSE, sizeof(TimedCall));
    g_auto(CallFilter) filter = call_filter_new(search->report, search->pattern);
    for (const ScanValue *row; (row = scan_next(scan));) {
        TimedCall call = {
            row[0].integer, row[1].integer, row[2].integer, row[3].integer,
            call_filter_match(&filter, report_string(search->report, row[4].integer))};
        if (call.name && span_is_sound(call.start, call.end))
            g_array_append_val(found, call);
    }
}

GArray *calls_matching(Report *report, const char *table, const char *pattern)
{
    if (!report_has_rows(report, table))
        return g_array_new(FALSE, FALSE, sizeof(TimedCall));
    g_autoptr(Scan) scan = scan_new(report, table, "start, end, globalTid, rowid, nameId");
    g_autofree GArray **parts = g_new(GArray *, scan_part_count(scan));
    scan_in_parallel(scan, search_part, &(Search){report, pattern, parts});
    for (guint i = 1; i < scan_part_count(scan); i++) {
        g_array_append_vals(parts[0], parts[i]->data, parts[i]->len);
        g_array_unref(parts[i]);
    }
    return parts[0];
}
