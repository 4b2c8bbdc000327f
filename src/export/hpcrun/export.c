/* Writes the profiles that were imported as they came, or else one for each sampled process. */
#include "export/hpcrun/histograms.h"
#include "model/names.h"
#include "model/profiles/hpcrun_layout.h"
#include "model/stacks/stacks.h"

static gboolean add_imported(const ExportRequest *request, Array *parts, GError **error)
{
    if (!export_check_timeless(request, error))
        return FALSE;
    const GPtrArray *profiles = report_flat_profiles(request->report);
    for (guint i = 0; i < profiles->len; i++) {
        const FlatProfile *profile = profiles->pdata[i];
        ExportPart part = {g_strdup_printf("%u", i + 1), g_strdup(profile->name),
                           flat_encode(profile)};
        array_add(parts, part);
    }
    if (report_samples(request->report)->len)
        export_note(request, "only the imported profiles are written, not the recorded samples");
    return TRUE;
}

static gboolean add_sampled(const ExportRequest *request, Array *parts, GError **error)
{
    g_autoptr(Array) all = histograms_of_samples(request, error);
    if (!all)
        return FALSE;
    const ProcessHistograms *first = &array_index(all, ProcessHistograms, 0),
                            *end = first + all->len;
    gboolean has_one_host = global_id_host(first->process) == global_id_host(end[-1].process);
    for (const ProcessHistograms *each = first; each < end; each++) {
        guint32 host = global_id_host(each->process), pid = global_id_pid(each->process);
        const char *command = report_process_name(request->report, each->process);
        g_autofree char *name = g_path_get_basename(command ?: "process");
        ExportPart part = {has_one_host ? g_strdup_printf("%u", pid)
                                        : g_strdup_printf("host%u.%u", host, pid),
                           g_strdup_printf("%.100s.hpcrun-flat.host%u.%u.0x0", name, host, pid),
                           flat_encode(each->profile)};
        array_add(parts, part);
    }
    return TRUE;
}

static gboolean make_parts(const ExportRequest *request, Array *parts, GError **error)
{
    return (report_flat_profiles(request->report)->len ? add_imported : add_sampled)(request, parts,
                                                                                     error);
}

const ExportFormat hpcrun_flat_format = {.name = "hpcrun-flat",
                                         .suffix = ".hpcrun-flat",
                                         .takes = EXPORT_TAKES_WINDOW,
                                         .is_binary = TRUE,
                                         .make_parts = make_parts};
