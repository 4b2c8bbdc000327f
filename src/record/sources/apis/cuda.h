/* What the files of the CUDA decoder share. */
#pragma once

#include "base/containers/key_set.h"
#include "record/core/date_clock.h"
#include "record/sources/apis/api.h"
#include "wire/cuda.h"

/* Containers are made on first use. */
typedef struct {
    GHashTable *kernel_names; /* by mangled name */
    KeySet gpu_uuids;
    Array *gpu_ids; /* in the order of gpu_uuids */
    KeySet taken_gpu_ids;

    DateClock dates;
    GHashTable *switch_reporters; /* by GPU: the process that tells of other programs' contexts */
    GHashTable *said;             /* each process of a job would repeat a note */
    KeySet code_keys;             /* places that faulted on unified memory */
    Array *code_names;
    Array *unflushed; /* the processes that have begun, and not flushed for the last time */
    gboolean wants_page_faults, wants_switches, awaits_injection;
    guint64 collected_report, collected_count; /* how many of them have flushed for which report */
    guint64 dropped, untimed, damaged_buffers, lost_buffers, ended_unflushed, ended_early;
} CudaRun;

typedef struct {
    gboolean has_begun, has_finished;
    GHashTable *devices; /* by context */
    Array *early_waits;  /* those that came before their context's record */
    GHashTable *owners;  /* the pids of contexts that may be of other processes */
    Array *switches;     /* held until their contexts are known */
    gboolean has_ended_early;
    gint64 latest_time; /* of its records */
} CudaProcess;

/* cuda_rows.c. FALSE if it lies outside the window, or if CUPTI could not time it. */
gboolean cuda_place_instant(ApiContext *context, guint64 stamp, gint64 *time);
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

/* cuda_switches.c */
void cuda_take_switch(ApiContext *context, const CuptiComputeEngineCtxSwitch *record);
/* With `even_unknown`, also those whose context has not been described. */
void cuda_add_switches(ApiContext *context, gboolean even_unknown);
/* Whether CUPTI says that the context is another process's. */
gboolean cuda_learn_owner(ApiContext *context, const CuptiContext *record);
/* The process has run something there, so it is its own, whatever CUPTI says. */
void cuda_claim_context(CudaProcess *process, guint32 context_id);

/* cuda.c */
gboolean cuda_is_traced(const CudaRun *run, guint32 pid);
