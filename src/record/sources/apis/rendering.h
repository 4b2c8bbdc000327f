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
