/* Pairs the beginnings and ends that one OpenMP thread reports. */
#pragma once

#include "record/sources/apis/openmp_spans.h"
#include "wire/openmp.h"

typedef struct OpenScope OpenScope;

typedef struct {
    OpenScope *scopes; /* outermost first */
    guint depth, room;
    guint task_depth; /* `depth` just after the running task's scope; 0 if there is none */
    gint64 id;
    OpenmpSpan acquiring;
    Array *held; /* OpenmpSpan; locks are released in any order */
} OpenmpThread;

/* Takes this record, and those like it that follow. FALSE for an event that is not a thread's. */
gboolean openmp_thread_events(ApiContext *context, const RecordHeader *first, gint64 time,
                              Cursor body);
void openmp_end_thread(ApiContext *context, gint64 time);
