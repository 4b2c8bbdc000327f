/* One event of Chrome's Trace Event JSON, which PyTorch, clang, node and many others write. */
#pragma once

#include <glib.h>

/* Each distinct text is kept once, with what has been made of it. */
typedef struct {
    gint64 string_id;       /* these three are 0 until they are needed */
    gint64 short_string_id; /* of a kernel */
    gint64 number;          /* of an NVTX category */
    guint32 frame_id;       /* of a Python function */
    guint8 category;        /* an EventCategory */
    size_t length;
    char text[]; /* as in the file, so it may not be UTF-8 */
} Name;

/* What PyTorch's categories stand for. */
typedef enum {
    CATEGORY_OTHER,
    CATEGORY_RUNTIME_CALL,
    CATEGORY_DRIVER_CALL,
    CATEGORY_KERNEL,
    CATEGORY_COPY,
    CATEGORY_FILL,
    CATEGORY_SYNCHRONIZATION,
    CATEGORY_DERIVED, /* weft works it out from the other events */
    CATEGORY_PYTHON,
    CATEGORY_OVERHEAD,
    CATEGORY_WHOLE_TRACE,
} EventCategory;

/* The members of "args" that weft reads as numbers. */
typedef enum {
    ARGUMENT_CORRELATION,
    ARGUMENT_DEVICE,
    ARGUMENT_CONTEXT,
    ARGUMENT_STREAM,
    ARGUMENT_BYTES,
    ARGUMENT_CUDA_EVENT,
    ARGUMENT_REGISTERS,
    ARGUMENT_SHARED_MEMORY,
    ARGUMENT_GRID, /* this and the next take three places */
    ARGUMENT_BLOCK = ARGUMENT_GRID + 3,
    ARGUMENT_ADDRESS = ARGUMENT_BLOCK + 3,
    ARGUMENT_DEVICE_TYPE,
    ARGUMENT_ALLOCATED,
    ARGUMENT_RESERVED,
    ARGUMENT_COUNT,
} Argument;

/* A pid, a tid or an id, which may each be a number or a text. */
typedef struct {
    gint64 number;
    Name *name; /* NULL if it is a number */
} EventId;

typedef struct {
    char phase;
    gboolean has_time, has_duration, has_global_id;
    gint64 time, duration; /* in nanoseconds */
    Name *name, *category; /* never NULL */
    EventId pid, tid;
    gint64 id;     /* with its scope, as a hash if it is text */
    guint32 given; /* a bit for each Argument */
    gint64 arguments[ARGUMENT_COUNT];
    const char *arguments_text; /* as JSON; NULL if there are none to show */
} Event;

static inline gboolean event_has(const Event *event, Argument argument)
{
    return event->given >> argument & 1;
}

static inline gint64 event_argument(const Event *event, Argument argument)
{
    return event_has(event, argument) ? event->arguments[argument] : 0;
}

typedef struct Names Names;
Names *names_new(void);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)
Name *names_get(Names *names, const void *text, size_t length);
guint64 text_hash(const void *text, size_t length);
