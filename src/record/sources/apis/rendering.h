/* Decodes the records that OpenGL and Direct3D 12 share. Each says how they become rows. */
#pragma once

#include "record/sources/apis/api.h"
#include "wire/rendering.h"

/* Checked, and cut to the window. */
typedef struct {
    gint64 start, end;
    gint64 global_tid;
    RowValue function;
    RenderSubject subject;
    const char *object_name; /* or NULL */
    gint32 result;
    gboolean is_instant;
    const RenderLabel *label; /* NULL for a call */
} RenderEvent;

typedef struct {
    const char *name;
    const char *needs; /* to build its probe */
    const char *scope; /* for `weft status` */
    int call_class;
    void (*add_call)(ApiContext *context, const RenderEvent *event);
    gboolean (*repeat_call)(Rows *rows, const RenderEvent *event); /* by REPEAT_CALL */
    void (*add_workload)(ApiContext *context, const RenderEvent *event);
    void (*add_marker)(ApiContext *context, const RenderEvent *event);
    void (*add_gpu_marker)(ApiContext *context, const RenderEvent *event);
    /* For one that the program has not named. */
    char *(*name_queue)(const RenderSubject *subject);
    const char *troubles[TROUBLE_COUNT]; /* each is followed by how often it came up */
} Rendering;

/* The state of the run. */
typedef struct {
    guint64 troubles[TROUBLE_COUNT];
} RenderingRun;

/* The state of a process: the names of its functions, by number. */
typedef struct {
    RowValue names[NUMBERED_FUNCTIONS];
} RenderingProcess;

/* The state of a thread: its last full record of a call. */
typedef struct {
    RenderEvent call;
    guint32 correlation;
    char name[RENDER_NAME_BYTES];
} RenderingThread;

gboolean rendering_decode(const Rendering *api, ApiContext *context, const RecordHeader *header,
                          gint64 time, Cursor *body);
void rendering_finish(const Rendering *api, const RenderingRun *run, Recording *recording);

/* Defines NAME_api from the Rendering called NAME, which --trace and the options also call it. */
#define DEFINE_RENDERING_API(NAME, api_id, api_title) \
    static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch) \
    { \
        api_preload_probe(launch, #NAME, (NAME).needs); \
        if (!workloads_are_timed(launch->options->NAME##_workloads)) \
            api_set_variable(launch, UNTIMED_VARIABLE(api_id), "1"); \
    } \
    static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, \
                           Cursor *body) \
    { \
        return rendering_decode(&(NAME), context, header, time, body); \
    } \
    static void finish(void *run, Recording *recording) \
    { \
        rendering_finish(&(NAME), run, recording); \
    } \
    static char *status(const char *probes_folder, gboolean *works) \
    { \
        return api_probe_status(probes_folder, #NAME, (NAME).scope, (NAME).needs, works); \
    } \
    const TracedApi NAME##_api = { \
        .traces = (const char *const[]){#NAME, #NAME "-annotations", NULL}, \
        .run_size = sizeof(RenderingRun), \
        .process_size = sizeof(RenderingProcess), \
        .thread_size = sizeof(RenderingThread), \
        .start = start, \
        .decode = decode, \
        .finish = finish, \
        .title = (api_title), \
        .status = status, \
    }

static inline RowValue row_id(guint64 id)
{
    return row_int_if(id != 0, (gint64)id);
}

/* What every table of spans here has. */
#define RENDER_COLUMNS(event) \
    .start = row_time((event)->start), .end = row_time((event)->end), \
    .globalTid = row_int((event)->global_tid), .nameId = (event)->function, \
    .correlationId = row_id((event)->subject.correlation), \
    .endCorrelationId = row_id((event)->subject.correlation), \
    .frameId = row_id((event)->subject.frame)

/* For a short call that follows another call of its thread, from which it differs only in these. */
#define REPEAT_CALL(rows, table, event) \
    rows_repeat_with(rows, \
                     ROW_COLUMN_BIT(table, start) | ROW_COLUMN_BIT(table, end) | \
                         ROW_COLUMN_BIT(table, nameId) | ROW_COLUMN_BIT(table, correlationId) | \
                         ROW_COLUMN_BIT(table, endCorrelationId), \
                     ROW_OF(table, RENDER_COLUMNS(event)))
