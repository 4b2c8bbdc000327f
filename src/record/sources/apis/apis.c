#include "record/sources/apis/apis.h"

#include "record/core/procfs.h"
#include "record/sources/apis/thread_state.h"

/* A(its ApiId, NAME) for each TracedApi called NAME_api in this folder. */
/* clang-format off */
#define ALL_APIS(A) \
    A(API_WAKES, wakes) \
    A(API_IO, io) \
    A(API_HEAP, heap) \
    A(API_MPI, mpi) \
    A(API_DX12, dx12) \
    A(API_OPENGL, opengl) \
    A(API_CUDA, cuda) \
    A(API_CUDA_LIBRARIES, cuda_libraries) \
    A(API_OPENMP, openmp) \
    A(API_VULKAN, vulkan)
/* clang-format on */

#define DECLARE(id, name) extern const TracedApi name##_api;
ALL_APIS(DECLARE)
#define ADDRESS(id, name) [id] = &name##_api,
const TracedApi *const traced_apis[API_COUNT] = {ALL_APIS(ADDRESS)};

gboolean apis_know_trace(const char *name)
{
    for (ApiId id = 0; id < API_COUNT; id++) {
        if (traced_apis[id] && g_strv_contains(traced_apis[id]->traces, name))
            return TRUE;
    }
    return FALSE;
}

static void *new_state(size_t size)
{
    return g_malloc0(MAX(size, 1));
}

static gboolean is_asked_for(const TracedApi *api, const RecordOptions *options)
{
    const char *const *trace = api->traces;
    while (*trace && !options_trace(options, *trace))
        trace++;
    return *trace != NULL;
}

void apis_start(ApiRun *run, ApiLaunch *launch)
{
    run->namespaced = g_hash_table_new(NULL, NULL);
    for (ApiId id = 0; id < API_COUNT; id++) {
        const TracedApi *api = traced_apis[id];
        if (!api || !is_asked_for(api, launch->options))
            continue;
        run->any_on = TRUE;
        run->runs[id] = new_state(api->run_size);
        api->start(run->runs[id], launch);
    }
}

gboolean apis_hold_events(const ApiRun *run, const Recording *recording)
{
    for (ApiId id = 0; id < API_COUNT; id++) {
        const TracedApi *api = traced_apis[id];
        if (run->runs[id] && api->holds_events && api->holds_events(run->runs[id], recording))
            return TRUE;
    }
    return FALSE;
}

void apis_finish(ApiRun *run, Recording *recording)
{
    for (ApiId id = 0; id < API_COUNT; id++) {
        if (run->runs[id] && traced_apis[id]->finish)
            traced_apis[id]->finish(run->runs[id], recording);
        g_clear_pointer(&run->runs[id], g_free);
    }
    g_clear_pointer(&run->namespaced, g_hash_table_unref);
}

guint32 apis_outer_tid(ApiProcess *process, guint32 own_tid, gboolean has_ended)
{
    if (!process->outer_tids)
        return own_tid;
    if (own_tid == process->own_pid)
        return process->system_pid;
    gpointer key = GUINT_TO_POINTER(own_tid), known = NULL;
    if (!g_hash_table_lookup_extended(process->outer_tids, key, NULL, &known) && !has_ended) {
        known = GUINT_TO_POINTER(procfs_outer_tid(process->system_pid, own_tid));
        g_hash_table_insert(process->outer_tids, key, known);
    }
    return GPOINTER_TO_UINT(known);
}

guint32 apis_meet_thread(ApiProcess *process, guint32 system_pid, guint32 own_pid, guint32 own_tid)
{
    if (own_pid != system_pid && !process->outer_tids) {
        process->system_pid = system_pid;
        process->own_pid = own_pid;
        process->outer_tids = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(process->run->namespaced, GUINT_TO_POINTER(system_pid), process);
    }
    /* An earlier thread may have had its id. */
    guint32 tid =
        process->outer_tids && own_tid != own_pid ? procfs_outer_tid(system_pid, own_tid) : 0;
    if (tid)
        g_hash_table_insert(process->outer_tids, GUINT_TO_POINTER(own_tid), GUINT_TO_POINTER(tid));
    return apis_outer_tid(process, own_tid, TRUE) ?: own_tid;
}

static ApiContext context_in(const ApiProcess *process, ApiId api, Recording *recording, TaskId id)
{
    return (ApiContext){.recording = recording,
                        .rows = recording->rows,
                        .id = id,
                        .global_tid = global_tid(id.pid, id.tid),
                        .run = process->run->runs[api],
                        .process = process->states[api]};
}

static G_GNUC_NO_INLINE ApiContext *begin_thread(Decoder *decoder, ApiId id)
{
    ApiProcess *process = decoder->process;
    if (!process->states[id])
        process->states[id] = new_state(traced_apis[id]->process_size);
    ApiContext *context = g_new(ApiContext, 1);
    *context = context_in(process, id, decoder->recording, decoder->id);
    context->thread = new_state(traced_apis[id]->thread_size);
    return decoder->apis[id] = context;
}

gboolean apis_decode(Decoder *decoder, const RecordHeader *header, gint64 time, Cursor *body)
{
    guint id = header->kind - RECORD_API;
    if (id >= API_COUNT)
        return FALSE;
    /* A probe that an outer weft put in the environment may write without having been asked. */
    if (!decoder->apis[id] && !decoder->process->run->runs[id])
        return TRUE;
    ApiContext *context = decoder->apis[id] ?: begin_thread(decoder, id);
    context->decoder = decoder; /* decoders move */
    return traced_apis[id]->decode(context, header, time, body);
}

void apis_end_pass(ApiProcess *process, Recording *recording, guint32 pid, gint64 time)
{
    for (ApiId id = 0; id < API_COUNT; id++) {
        if (process->states[id] && traced_apis[id]->end_pass) {
            ApiContext context = context_in(process, id, recording, (TaskId){pid, pid});
            traced_apis[id]->end_pass(&context, time);
        }
    }
}

void apis_end_thread(Decoder *decoder, gint64 time)
{
    for (ApiId id = 0; id < API_COUNT; id++) {
        g_autofree ApiContext *context = g_steal_pointer(&decoder->apis[id]);
        if (!context)
            continue;
        context->decoder = decoder;
        if (traced_apis[id]->end_thread)
            traced_apis[id]->end_thread(context, time);
        g_free(context->thread);
    }
}

void apis_end_process(ApiProcess *process, Recording *recording, guint32 pid, gint64 time)
{
    Decoder decoder = {recording, {pid, pid}, {pid, pid}, .process = process};
    for (ApiId id = 0; id < API_COUNT; id++) {
        if (process->states[id] && traced_apis[id]->end_process) {
            ApiContext context = context_in(process, id, recording, decoder.id);
            context.decoder = &decoder;
            traced_apis[id]->end_process(&context, time);
        }
        g_clear_pointer(&process->states[id], g_free);
    }
    gpointer key = GUINT_TO_POINTER(process->system_pid);
    if (process->outer_tids && g_hash_table_lookup(process->run->namespaced, key) == process)
        g_hash_table_remove(process->run->namespaced, key);
    g_clear_pointer(&process->outer_tids, g_hash_table_unref);
}
