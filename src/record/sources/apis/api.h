/* The recorder's side of an interface in wire/apis.h. Each defines a TracedApi for apis.c. */
#pragma once

#include "record/core/recording.h"
#include "wire/apis.h"

typedef struct Decoder Decoder;

/* What is done to the program's environment. Its children keep it, even if they clear theirs. */
typedef struct {
    const RecordOptions *options;
    Recording *recording; /* for notes and rows */
    const char *folder;   /* of the probes */
    GStrv environment;    /* the program's, before weft's additions */
    GString *preload;
    GPtrArray *variables;
    GString *first_preload; /* comes before even the user's own; each path has a colon after it */
} ApiLaunch;

/* The path of libweft-NAME.so, or NULL if this weft was built without it. */
char *api_probe_path(const char *folder, const char *name);
/* A `status` that depends only on whether that probe was built, for which it needs `needs`. */
char *api_probe_status(const char *folder, const char *name, const char *if_built,
                       const char *needs, gboolean *works);
/* Preloads that probe. If it is missing, warns that building it needs `needs`. */
gboolean api_preload_probe(ApiLaunch *launch, const char *name, const char *needs);
void api_preload(ApiLaunch *launch, const char *path);
void api_set_variable(ApiLaunch *launch, const char *name, const char *value);

/* One thread's dealings with one interface. */
typedef struct {
    Recording *recording;
    Rows *rows;
    Decoder *decoder;
    TaskId id;
    gint64 global_tid;
    void *run;     /* these three are zeroed at first, and as large as the TracedApi says */
    void *process; /* a child of fork, or another program in the process, gets a new one */
    void *thread;
} ApiContext;

/* Only `traces`, `start` and `decode` must be given. The fuzzer calls the rest without `start`. */
typedef struct {
    const char *const *traces; /* the words of --trace that turn it on; ends with NULL */
    size_t run_size, process_size, thread_size;

    void (*start)(void *run, ApiLaunch *launch);
    /*
     * FALSE if the record makes no sense; the program can write anything. A thread's records come
     * in order, but threads are drained one after another, so another's earlier ones may follow.
     */
    gboolean (*decode)(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body);
    /* Whether a process has events that it will write when it sees that a report is due. */
    gboolean (*holds_events)(const void *run, const Recording *recording);
    /* After each pass over a process's rings, all marked before `time`. `thread` is NULL. */
    void (*end_pass)(ApiContext *context, gint64 time);
    /* These three may still add rows and notes. The first two also come when the recording ends. */
    void (*end_thread)(ApiContext *context, gint64 time);
    void (*end_process)(ApiContext *context, gint64 time); /* `thread` is NULL */
    void (*finish)(void *run, Recording *recording);

    /* For `weft status`: sets `works`, and says how or why not. */
    const char *title;
    char *(*status)(const char *probes_folder, gboolean *works);
} TracedApi;

/* Reads what follows the header of `record`. */
#define API_READ_BODY(body, record) \
    cursor_read(body, (char *)(record) + sizeof(RecordHeader), \
                sizeof *(record) - sizeof(RecordHeader))

/* For a decoder's own loop over the records that follow. It keeps the fields in registers. */
static inline RecordHeader api_take_header(Cursor *records)
{
    static const RecordHeader none;
    const RecordHeader *at = (const RecordHeader *)cursor_take(records, sizeof *at) ?: &none;
    return (RecordHeader){at->kind, at->small, at->words, at->value, at->time};
}

/* The ids of the record's writer, as the system numbers them. */
SystemId api_system_id(const ApiContext *context);
/* The thread that this process called `own_tid` at `time`, perhaps in a pid namespace. */
gint64 api_global_tid(const ApiContext *context, guint32 own_tid, gint64 time);
/* Our id for a thread of any process in a pid namespace, or 0. */
guint32 api_outer_tid(const ApiContext *context, guint32 system_pid, guint32 own_tid);

/* The name that the thread last sent for `slot`, or NULL. */
const char *api_name(const ApiContext *context, guint32 slot);
/* The same for a column that refers to StringIds, without a look-up. */
RowValue api_name_id(ApiContext *context, guint32 slot);

/* FALSE for ticks that cannot be true. An end before `start` becomes `start`. */
static inline gboolean api_convert_end(const ApiContext *context, guint64 ticks, gint64 start,
                                       gint64 *end)
{
    return clock_convert_end(&context->recording->clock, ticks, start, end);
}
/* Cuts a span to the window. FALSE if none of it lies there. */
static inline gboolean api_clip(const ApiContext *context, gint64 *start, gint64 *end)
{
    const Stretch *stretch = window_stretch_during(&context->recording->window, *start, *end);
    if (stretch) {
        *start = MAX(*start, stretch->open);
        *end = MIN(*end, stretch->close);
    }
    return stretch != NULL;
}

typedef struct {
    gint64 start, end; /* not yet clipped */
    RowValue name;
    guint32 id;
    gint32 result;
} ApiCall;

/* Reads an API_RECORD_CALL. */
gboolean api_take_call(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body,
                       ApiCall *call);

/*
 * Adds a row with a row_stack(), as in api_add_row_at(..., ROW_OF(TABLE, ...)). `rest` is what
 * source_write_with_stack put after the record; if there is nothing, that column is NULL.
 */
void api_add_row_at(ApiContext *context, gint64 time, Cursor rest, StackSource source,
                    TableId table, const void *row);
/* The same with a stack of one frame: the call that returns to `address`. */
void api_add_row_at_address(ApiContext *context, gint64 time, guint64 address, TableId table,
                            const void *row);
