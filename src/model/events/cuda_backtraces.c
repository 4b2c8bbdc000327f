#include "model/events/cuda_backtraces.h"

#include "base/containers/sorting.h"
#include "report/read/scan.h"

typedef struct {
    gint64 process, correlation, callchain;
} Backtrace;

static gboolean pick_backtrace(Report *report G_GNUC_UNUSED, const ScanValue *row, void *backtrace)
{
    *(Backtrace *)backtrace = (Backtrace){global_id_process(row[1].integer), row[2].integer,
                                          scan_is_null(&row[3]) ? -1 : row[3].integer};
    return row[0].integer == EVENT_CLASS_CUDA_BACKTRACE && !scan_is_null(&row[2]);
}

static int compare_backtraces(const void *left, const void *right)
{
    const Backtrace *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->correlation, b->correlation);
}

static void *load_backtraces(Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "CUPTI_ACTIVITY_KIND_RUNTIME",
                                    "eventClass, globalTid, correlationId, callchainId");
    Array *backtraces = scan_pick(scan, sizeof(Backtrace), pick_backtrace);
    sort_array(backtraces, compare_backtraces);
    return g_memdup2(&backtraces, sizeof(Array *));
}

static void free_backtraces(void *backtraces)
{
    array_unref(*(Array **)backtraces);
    g_free(backtraces);
}

static void transfer_backtraces(Archive *archive, Report *report G_GNUC_UNUSED, void *backtraces)
{
    archive_array(archive, backtraces, sizeof(Backtrace));
}

static void *find_backtraces(Report *report)
{
    static const ReportCache cache = {load_backtraces, free_backtraces, .kind = "CUDA backtraces",
                                      sizeof(Array *), transfer_backtraces};
    return report_is_from_weft(report) || !report_has_rows(report, "CUDA_CALLCHAINS")
               ? array_new(sizeof(Backtrace))
               : array_ref(*(Array *const *)report_cached(report, &cache));
}

static const Array *backtraces_of(Report *report)
{
    static const ReportCache cache = {find_backtraces, (GDestroyNotify)array_unref};
    return report_cached(report, &cache);
}

gint64 report_cuda_backtrace(Report *report, gint64 global_id, gint64 correlation)
{
    const Array *all = backtraces_of(report);
    Backtrace wanted = {global_id_process(global_id), correlation};
    guint at = sorted_lower_bound(all, &wanted, compare_backtraces);
    const Backtrace *found = at < all->len ? &array_index(all, Backtrace, at) : NULL;
    return found && compare_backtraces(found, &wanted) == 0 ? found->callchain : -1;
}

gboolean report_has_backtrace_rows(Report *report)
{
    return backtraces_of(report)->len > 0;
}
