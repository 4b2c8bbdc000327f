/*
 * The tables whose rows have a time, and which of their columns say what. events.h reads by this
 * list, so a row in timed_tables.c gives a new source its lanes and its place in the exports.
 * A file may lack any table or column named here.
 */
#pragma once

#include "model/stacks/stacks.h"

typedef enum {
    TIMED_SPAN,    /* from `start` to `end` */
    TIMED_INSTANT, /* at `start` */
    TIMED_COUNTER, /* `value` holds from `start` until the next row of the same owner */
    TIMED_NVTX,    /* a span, an instant or neither, by eventType */
    TIMED_SAMPLE,  /* an instant with a stack */
    TIMED_SWITCH,  /* a thread gets or leaves a CPU; pairs of rows make thread states */
    TIMED_PRESENT, /* the end of a picture; see model/presents/presents.h */
} TimedShape;

/* Some tables hold two kinds of row, which go to different lanes. */
typedef enum {
    ROWS_ALL,
    ROWS_WITHOUT_TEXT, /* a graphics API's workloads, */
    ROWS_WITH_TEXT,    /* and the markers around them */
    ROWS_OF_CPU_GROUPS,
    ROWS_OF_GPU_GROUPS,
} TimedRows;

typedef enum {
    OWNER_THREAD,  /* `global_id` is a globalTid */
    OWNER_PROCESS, /* `global_id` is a globalPid */
    OWNER_GPU,     /* `device`, within the process of `global_id` */
    OWNER_STREAM,  /* `stream` of that GPU */
} TimedOwner;

/* A call causes the GPU work that has its process, family and correlation id. */
typedef enum {
    FAMILY_NONE,
    FAMILY_CUDA,
    FAMILY_OPENGL,
    FAMILY_VULKAN,
    FAMILY_DX12,
} CorrelationFamily;

/* Members that hold a column's name are NULL where the table has no such column. */
typedef struct {
    const char *table;
    const char
        *label; /* of its lane, if it has one; those with the same label and owner share it */
    TimedShape shape;
    const char *start;
    const char *end;
    gboolean may_be_instant; /* a row without an end is an instant, and was not left open */

    TimedOwner owner;
    const char *global_id;
    const char *device;
    const char *stream;
    int queue_class; /* if set, a GPU's `stream` is a queue of the API whose calls have this class
                      */
    TimedRows rows;

    /* A row's name is `name_prefix`, then the first of these that the row has. */
    const char *name_prefix;
    const char *text;         /* the name itself */
    const char *text_id;      /* in StringIds */
    const char *name_id;      /* in StringIds, or a value of `name_enum` */
    const char *last_name_id; /* for work that several calls made, the last of them */
    const char *name_enum; /* a table that labels it; a value with no label is shown as a number */

    /* The work belongs to a GPU or a stream, and the call to a thread. */
    CorrelationFamily family;
    const char *correlation; /* without a family, that of the CUDA call that the row describes */

    gboolean repeats_rows; /* one call may have several rows, one after another */

    const char *callchain; /* the row's id among `stacks` */
    StacksKind stacks;

    const char *value;
    const char *unit;
    gboolean is_sparse; /* a row whose `value` is NULL says nothing of it */
    /* If set, `value` is an amount from `start` to `end`, and is shown for so many nanoseconds. */
    gint64 rate_per;
    /* If set, a counter has a lane for each `name_id`, with this unit in StringIds. */
    const char *unit_id;
    /* If set, `value` is a change: it is added where this column is 0, and else taken away. */
    const char *value_falls;

    /* If set, `device` is a typeId, and with this column it names one of gpu_metrics.h. */
    const char *gpu_metric;

    guint16 number; /* its position in report_timed_tables */
} TimedTable;

/* How to read the table of that name, which must be one that weft knows. */
const TimedTable *timed_table(const char *name);
/* The same for the markers on a GPU, in a table that also has other rows. */
const TimedTable *timed_gpu_markers(const char *name);

/*
 * Every TimedTable that has a lane, in the order in which an owner's lanes are shown. The last are
 * the report's tables that weft does not know, but whose rows have times.
 */
const Array *report_timed_tables(Report *report);
/* The names of those last. It ends with NULL. */
const char *const *report_unknown_timed_tables(Report *report);

/* FALSE if the file lacks the table, or says that it has too many rows to draw. */
gboolean timed_table_is_drawn(const TimedTable *table, Report *report);

/* cudaMalloc for cudaMalloc_v3020. The driver's _v2 is part of its names, and stays. */
const char *cuda_function_name(Report *report, const char *recorded_name);
