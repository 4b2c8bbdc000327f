/* One kind of tracepoint: its layout, as libtraceevent reads it, and its records as JSON. */
#pragma once

#include <glib.h>

#include "base/cursor.h"
#include "report/schema.h"

#define HIDDEN_NAME "<other>"

/* Their row of GENERIC_EVENT_SOURCES. */
#define TRACEPOINT_SOURCE_ID (GLOBAL_ID_THIS_HOST | (gint64)1 << 32)
#define TRACEPOINT_SOURCE_NAME "FTrace"

/* In GENERIC_EVENT_TYPES. */
static inline gint64 tracepoint_row_id(guint16 id)
{
    return TRACEPOINT_SOURCE_ID | (gint64)id << 8;
}

typedef struct TracepointType TracepointType;

/* `name` is "system:event", and `format` the text of that file in tracefs. */
TracepointType *tracepoint_type_new(const char *name, const char *format, GError **error);
void tracepoint_type_free(TracepointType *type);

guint16 tracepoint_type_id(const TracepointType *type);
/* For GENERIC_EVENT_TYPES.data. */
const char *tracepoint_type_description(const TracepointType *type);

/* What every record begins with. */
typedef struct {
    guint16 type;
    guint8 flags;
    guint8 preemption;
    gint32 pid;
} TracepointHeader;

/* "task", or what had interrupted the task: "softirq", "irq" or "nmi". */
const char *tracepoint_context(const TracepointHeader *header);

/* Says whether the kernel's `*tid` is the program's, and turns it into the id that weft sees. */
typedef struct {
    gboolean (*is_ours)(void *data, gint32 *tid);
    void *data;
} ThreadJudge;

/* Whether a field such as pid or next_pid names one of the program's threads. */
gboolean tracepoint_names_ours(const TracepointType *type, Cursor record, ThreadJudge judge);

/* Appends an object whose values are all strings. The names of other threads are HIDDEN_NAME. */
void tracepoint_append_json(GString *out, const TracepointType *type, Cursor record, guint32 cpu,
                            ThreadJudge judge);
