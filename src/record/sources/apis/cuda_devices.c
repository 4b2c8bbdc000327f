/* GPUs, contexts and streams. */
#include "record/sources/apis/cuda.h"

#define HOST_COLUMNS(context) \
    .hwId = row_int(global_id_host(GLOBAL_ID_THIS_HOST) >> 8), \
    .vmId = row_int(global_id_host(GLOBAL_ID_THIS_HOST) & 0xff), \
    .processId = row_int((context)->id.pid)

static char *format_uuid(const guint8 *bytes)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < 16; i++)
        g_string_append_printf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                               bytes[i]);
    return g_string_free(text, FALSE);
}

static void add_gpu(Rows *rows, gint64 id, const CuptiDevice *device, const char *name,
                    const guint8 *uuid)
{
    g_autofree char *uuid_text = format_uuid(uuid);
    ROWS_ADD(
        rows, TARGET_INFO_GPU, .vmId = row_int(GLOBAL_ID_THIS_HOST), .id = row_int(id),
        .name = row_text(name), .uuid = row_text(uuid_text), .cuDevice = row_int(device->id),
        .l2CacheSize = row_int(device->l2CacheSize),
        .totalMemory = row_int((gint64)device->globalMemorySize),
        .memoryBandwidth = row_int((gint64)(device->globalMemoryBandwidth * 1000)),
        .clockRate = row_int((gint64)device->coreClockRate * 1000),
        .smCount = row_int(device->numMultiprocessors),
        .constantMemory = row_int(device->constantMemorySize), .maxIPC = row_int(device->maxIPC),
        .maxRegistersPerBlock = row_int(device->maxRegistersPerBlock),
        .maxShmemPerBlock = row_int(device->maxSharedMemoryPerBlock),
        .maxShmemPerSm = row_int(device->maxSharedMemoryPerMultiprocessor),
        .maxRegistersPerSm = row_int(device->maxRegistersPerMultiprocessor),
        .threadsPerWarp = row_int(device->numThreadsPerWarp),
        .asyncEngines = row_int(device->numMemcpyEngines),
        .maxWarpsPerSm = row_int(device->maxWarpsPerMultiprocessor),
        .maxBlocksPerSm = row_int(device->maxBlocksPerMultiprocessor),
        .maxThreadsPerBlock = row_int(device->maxThreadsPerBlock),
        .maxBlockDimX = row_int(device->maxBlockDimX),
        .maxBlockDimY = row_int(device->maxBlockDimY),
        .maxBlockDimZ = row_int(device->maxBlockDimZ), .maxGridDimX = row_int(device->maxGridDimX),
        .maxGridDimY = row_int(device->maxGridDimY), .maxGridDimZ = row_int(device->maxGridDimZ),
        .computeMajor = row_int(device->computeCapabilityMajor),
        .computeMinor = row_int(device->computeCapabilityMinor),
        .smMajor = row_int(device->computeCapabilityMajor),
        .smMinor = row_int(device->computeCapabilityMinor));
}

/* CUDA's own number where that is free, since many queries join deviceId to it. */
static gint64 take_gpu_id(CudaRun *run, gint64 wanted)
{
    while (key_set_find(&run->taken_gpu_ids, &wanted, 1) != KEY_ABSENT)
        wanted++;
    key_set_add(&run->taken_gpu_ids, &wanted, 1);
    return wanted;
}

/* CUDA_VISIBLE_DEVICES lets each process number the GPUs in its own way. */
void cuda_add_device(ApiContext *context, const CuptiDevice *device, const char *name)
{
    CudaRun *run = context->run;
    if (!device->isCudaVisible)
        return;
    const guint8 *uuid = device->isMigEnabled ? device->migUuid : device->uuid;
    gint64 key[2];
    memcpy(key, uuid, sizeof key);
    if (!run->gpu_ids)
        run->gpu_ids = array_new(sizeof(gint64));
    guint32 number = key_set_add(&run->gpu_uuids, key, G_N_ELEMENTS(key));
    if (number == run->gpu_ids->len) {
        gint64 id = take_gpu_id(run, device->id);
        array_add(run->gpu_ids, id);
        add_gpu(context->rows, id, device, name, uuid);
    }
    ROWS_ADD(context->rows, TARGET_INFO_CUDA_DEVICE,
             row_int(array_index(run->gpu_ids, gint64, number)), row_int(device->id),
             row_int(context->id.pid));
}

void cuda_learn_context(CudaProcess *process, guint32 context_id, guint32 device)
{
    if (!process->devices)
        process->devices = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(process->devices, GUINT_TO_POINTER(context_id), GUINT_TO_POINTER(device));
}

gboolean cuda_device_of_context(const CudaProcess *process, guint32 context_id, guint32 *device)
{
    gpointer value = NULL;
    gboolean known =
        process->devices &&
        g_hash_table_lookup_extended(process->devices, GUINT_TO_POINTER(context_id), NULL, &value);
    *device = GPOINTER_TO_UINT(value);
    return known;
}

void cuda_add_context(ApiContext *context, const CuptiContext *record)
{
    cuda_learn_context(context->process, record->contextId, record->deviceId);
    if (cuda_learn_owner(context, record))
        return;
    ROWS_ADD(context->rows, TARGET_INFO_CUDA_CONTEXT_INFO, HOST_COLUMNS(context),
             .nullStreamId = row_int(record->nullStreamId), .deviceId = row_int(record->deviceId),
             .contextId = row_int(record->contextId),
             .parentContextId = row_int(record->parentContextId),
             .isGreenContext = row_int(record->isGreenContext));
}

void cuda_add_stream(ApiContext *context, const CuptiStream *stream)
{
    cuda_claim_context(context->process, stream->contextId);
    ROWS_ADD(context->rows, TARGET_INFO_CUDA_STREAM, HOST_COLUMNS(context),
             .streamId = row_int(stream->streamId), .contextId = row_int(stream->contextId),
             .priority = row_int(stream->priority), .flag = row_int(stream->flag));
}
