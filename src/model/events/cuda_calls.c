#include "model/events/cuda_calls.h"

#include "base/containers/arrays.h"
#include "base/containers/gallop.h"
#include "base/containers/merge_sort.h"
#include "report/read/archives.h"

typedef struct {
    Report *report;
    GMutex lock;
    Groups outcomes;
} Loader;

static guint32 number_outcome(Loader *loader, gint64 name_id, gint32 result)
{
    CudaOutcome outcome = {report_name(loader->report, name_id), result};
    g_mutex_lock(&loader->lock);
    guint32 number = key_set_add(&loader->outcomes.keys, KEY_OF(name_id, result));
    *(CudaOutcome *)array_slot(loader->outcomes.records, number) = outcome;
    g_mutex_unlock(&loader->lock);
    return number;
}

static void read_calls(EventScan *scan, Array *calls, void *loader)
{
    g_auto(Groups) known = groups_init(sizeof(guint32), NULL); /* each plus one */
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        gint64 name_id = event->columns[0].integer;
        gint32 result = (gint32)event->columns[1].integer;
        guint32 *outcome = groups_get(&known, KEY_OF(name_id, result));
        *outcome = *outcome ?: number_outcome(loader, name_id, result) + 1;
        *(CudaCall *)array_extend(calls, 1) =
            (CudaCall){event->start,       event->end,   event->thread,
                       event->correlation, *outcome - 1, (gint32)event->callchain};
    }
}

static inline int compare_ids(const void *left, const void *right, void *calls)
{
    return COMPARE(cuda_call_at(calls, *(const guint32 *)left)->correlation,
                   cuda_call_at(calls, *(const guint32 *)right)->correlation);
}

/* Ids rise with time, so this is nearly no work. */
static void index_by_id(CudaCalls *calls)
{
    Array *positions = NULL;
    gint64 last_process = 0;
    for (guint32 i = 0; i < cuda_call_count(calls); i++) {
        const CudaCall *call = cuda_call_at(calls, i);
        if (!positions || global_id_process(call->thread) != last_process) {
            last_process = global_id_process(call->thread);
            positions = lists_get(&calls->by_id, KEY_OF(last_process));
        }
        key_set_add(&calls->threads, &call->thread, 1);
        if (call->correlation != GPU_UNKNOWN)
            array_add(positions, i);
    }
    foreach(Array *, list, calls->by_id.all)
        merge_sort((*list)->data, (*list)->len, sizeof(guint32), compare_ids, calls);
}

static void *load_calls(Report *report)
{
    Loader loader = {report, .outcomes = groups_init(sizeof(CudaOutcome), NULL)};
    g_mutex_init(&loader.lock);
    CudaCalls *calls = g_new(CudaCalls, 1);
    *calls = (CudaCalls){span_list_init(report, sizeof(CudaCall)),
                         array_ref(loader.outcomes.records), lists_init(sizeof(guint32))};
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("CUPTI_ACTIVITY_KIND_RUNTIME"), ALL_TIME,
                       WITH_THREAD | WITH_CORRELATION | WITH_CALLCHAIN, "nameId, returnValue");
    span_list_read(&calls->list, scan, read_calls, &loader);
    span_list_finish(&calls->list);
    index_by_id(calls);
    groups_clear(&loader.outcomes);
    g_mutex_clear(&loader.lock);
    return calls;
}

static void free_calls(void *data)
{
    CudaCalls *calls = data;
    span_list_clear(&calls->list);
    array_unref(calls->outcomes);
    lists_clear(&calls->by_id);
    key_set_clear(&calls->threads);
    g_free(calls);
}

static void transfer_calls(Archive *archive, Report *report, void *data)
{
    CudaCalls *calls = data;
    span_list_transfer(archive, &calls->list, sizeof(CudaCall));
    archive_copy(archive, &calls->outcomes, sizeof(CudaOutcome));
    foreach(CudaOutcome, outcome, calls->outcomes) archive_name(archive, report, &outcome->name);
    archive_lists(archive, &calls->by_id, sizeof(guint32));
    archive_key_set(archive, &calls->threads);
}

const CudaCalls *report_cuda_calls(Report *report)
{
    static const ReportCache cache = {load_calls,   free_calls,        .is_bulky = TRUE,
                                      "CUDA calls", sizeof(CudaCalls), transfer_calls};
    return report_cached(report, &cache);
}

typedef struct {
    const CudaCalls *calls;
    const Array *positions;
    gint64 correlation;
} Wanted;

static inline gboolean has_lower_id(guint at, const void *data)
{
    const Wanted *wanted = data;
    return cuda_call_at(wanted->calls, array_index(wanted->positions, guint32, at))->correlation <
           wanted->correlation;
}

/* A driver call inside a runtime call can share its id. This finds the outer one. */
const CudaCall *cuda_call_find(const CudaCalls *calls, CudaCallSearch *search, gint64 global_id,
                               gint64 correlation)
{
    gint64 process = global_id_process(global_id);
    if (!search->positions || search->process != process)
        *search = (CudaCallSearch){process, lists_find(&calls->by_id, KEY_OF(process))};
    const Array *positions = search->positions;
    if (!positions)
        return NULL;
    search->at =
        gallop(positions->len, search->at, has_lower_id, &(Wanted){calls, positions, correlation});
    const CudaCall *call = search->at < positions->len
                               ? cuda_call_at(calls, array_index(positions, guint32, search->at))
                               : NULL;
    return call && call->correlation == correlation ? call : NULL;
}

const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation)
{
    return cuda_call_find(report_cuda_calls(report), &(CudaCallSearch){0}, global_id, correlation);
}
