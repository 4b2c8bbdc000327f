/* What the files of the CUDA decoder share. */
#pragma once

#include "base/containers/key_set.h"
#include "record/sources/apis/api.h"
#include "wire/cuda.h"

/* Containers are made on first use. */
typedef struct {
    GHashTable *kernel_names; /* by mangled name */
    KeySet gpu_uuids;
    GArray *gpu_ids; /* in the order of gpu_uuids */
    KeySet taken_gpu_ids;

    GHashTable *said; /* each process of a job would repeat a note */
    KeySet code_keys; /* places that faulted on unified memory */
    GArray *code_names;
    GArray *unflushed; /* the processes that have begun, and not flushed for the last time */
    gboolean wants_page_faults, awaits_injection;
    guint64 dropped, untimed, damaged_buffers, lost_buffers, ended_unflushed;
} CudaRun;

typedef struct {
    gboolean has_begun, has_finished;
    GHashTable *devices;    /* by context */
    GArray *early_waits;    /* those that came before their context's record */
    GHashTable *outer_tids; /* in a pid namespace */
} CudaProcess;

/* cuda_rows.c */
gboolean cuda_take_activity(ApiContext *context, const CuptiActivity *activity, const char *text);
gboolean cuda_take_call(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body);
gboolean cuda_take_graph_run(ApiContext *context, const RecordHeader *header, Cursor *body);
gboolean cuda_take_graph_event(ApiContext *context, const RecordHeader *header, gint64 time,
                               Cursor *body);
void cuda_add_early_waits(ApiContext *context);

/* cuda_devices.c */
void cuda_add_device(ApiContext *context, const CuptiDevice *device, const char *name);
void cuda_add_context(ApiContext *context, const CuptiContext *record);
void cuda_add_stream(ApiContext *context, const CuptiStream *stream);
void cuda_learn_context(CudaProcess *process, guint32 context_id, guint32 device);
gboolean cuda_device_of_context(const CudaProcess *process, guint32 context_id, guint32 *device);
