/*
 * GPU context switches. CUPTI may tell each process of all contexts on its GPUs. A traced process
 * keeps the switches of its own, and one process for each GPU keeps those of other programs too.
 */
#include "record/sources/apis/cuda.h"

enum {
    TAG_END = 7,
    TAG_START = 8,
    MAX_HELD_SWITCHES = 16384,
};

typedef struct {
    gint64 time;
    guint32 context_id, tag;
} Switch;

gboolean cuda_learn_owner(ApiContext *context, const CuptiContext *record)
{
    CudaProcess *process = context->process;
    guint32 pid = record->processId;
    if (!pid || pid > GLOBAL_ID_FIELD_MASK || pid == api_system_id(context).pid ||
        !((CudaRun *)context->run)->wants_switches)
        return FALSE;
    if (!process->owners)
        process->owners = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(process->owners, GUINT_TO_POINTER(record->contextId),
                        GUINT_TO_POINTER(pid));
    return TRUE;
}

/* In a container, the driver may know a process by another id than weft does. */
void cuda_claim_context(CudaProcess *process, guint32 context_id)
{
    if (G_UNLIKELY(process->owners))
        g_hash_table_remove(process->owners, GUINT_TO_POINTER(context_id));
}

static gboolean reports_for_others(ApiContext *context, guint32 device)
{
    CudaRun *run = context->run;
    if (!run->switch_reporters)
        run->switch_reporters = g_hash_table_new(NULL, NULL);
    gpointer gpu = GUINT_TO_POINTER(device);
    guint32 reporter = GPOINTER_TO_UINT(g_hash_table_lookup(run->switch_reporters, gpu));
    if (reporter != context->id.pid && cuda_is_traced(run, reporter))
        return FALSE;
    g_hash_table_insert(run->switch_reporters, gpu, GUINT_TO_POINTER(context->id.pid));
    return TRUE;
}

static void add_switch(ApiContext *context, const Switch *event, gboolean is_known, guint32 device)
{
    CudaProcess *process = context->process;
    gpointer key = GUINT_TO_POINTER(event->context_id);
    guint32 other =
        process->owners ? GPOINTER_TO_UINT(g_hash_table_lookup(process->owners, key)) : 0;
    if ((other || !is_known) &&
        (cuda_is_traced(context->run, other) || !reports_for_others(context, device)))
        return;
    ROWS_ADD(context->rows, FECS_EVENTS, .tag = row_int(event->tag),
             .vmId = row_int(GLOBAL_ID_THIS_HOST), .contextId = row_int(event->context_id),
             .timestamp = row_time(event->time),
             .globalPid = row_int_if(is_known, global_pid(other ?: context->id.pid)),
             .gpuId = row_int_if(is_known, device));
}

void cuda_add_switches(ApiContext *context, gboolean even_unknown)
{
    Array *switches = ((CudaProcess *)context->process)->switches;
    guint kept = 0;
    for (guint i = 0; switches && i < switches->len; i++) {
        const Switch *event = &array_index(switches, Switch, i);
        guint32 device = 0;
        gboolean is_known = cuda_device_of_context(context->process, event->context_id, &device);
        if (is_known || even_unknown)
            add_switch(context, event, is_known, device);
        else
            array_index(switches, Switch, kept++) = *event;
    }
    if (switches)
        array_set_size(switches, kept);
}

void cuda_take_switch(ApiContext *context, const CuptiComputeEngineCtxSwitch *record)
{
    CudaProcess *process = context->process;
    gboolean starts = record->operationType == CUPTI_COMPUTE_ENGINE_CTX_SWITCH_OPERATION_START;
    Switch event = {0, record->contextId, starts ? TAG_START : TAG_END};
    if ((!starts && record->operationType != CUPTI_COMPUTE_ENGINE_CTX_SWITCH_OPERATION_END) ||
        !cuda_place_instant(context, record->timestamp, &event.time))
        return;
    if (!process->switches)
        process->switches = array_new(sizeof(Switch));
    if (array_add(process->switches, event)->len >= MAX_HELD_SWITCHES)
        cuda_add_switches(context, TRUE);
}
