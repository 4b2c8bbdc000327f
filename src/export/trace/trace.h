/*
 * A report as a trace: tracks, and events on them in order of time. The spans of a track nest
 * strictly, as trace viewers demand; one that would not is moved to a track beside it. Formats
 * only have to spell out what they are handed.
 */
#pragma once

#include "base/containers/external_sort.h"
#include "export/export.h"
#include "model/stacks/stacks.h"

typedef enum {
    TRACE_PROCESS,
    TRACE_THREAD,
    TRACE_LANE,
    TRACE_COUNTER,
} TraceTrackKind;

typedef struct TraceTrack TraceTrack;
struct TraceTrack {
    guint32 number; /* from 0, a parent before its children */
    TraceTrackKind kind;
    const TraceTrack *parent;
    /* The real ones, unless another host has them too. A lane has a tid that no thread has. */
    guint32 pid, tid;
    char *name; /* valid UTF-8 */
    const char *unit;
};

/* A text is a number for trace_text. */
typedef guint32 TraceText;

enum {
    TRACE_DETAILS_MAX = 48,
};

typedef struct {
    TraceText name;
    ValueType type;
    union {
        gint64 integer;
        double real;
        TraceText text;
    };
} TraceDetail;

typedef enum {
    TRACE_SPAN,
    TRACE_INSTANT,
    TRACE_SAMPLE,
    /* The next two have their number as the only detail. Formats see neither. */
    TRACE_VALUE,
    TRACE_CHANGE,
} TraceEventKind;

typedef struct {
    SorterKey key; /* its times, from 0 up; `tag` is the number of its track */
    TraceText name, category;
    guint32 stack;    /* in report_stacks(report, stacks); 0 for none */
    guint32 cause;    /* 0 for none; else shared by a call and its GPU work */
    guint8 kind;      /* TraceEventKind */
    guint8 stacks;    /* StacksKind */
    guint8 is_effect; /* GPU work, or the end of an arrow between threads */
    guint8 detail_count;
    TraceDetail details[];
} TraceEvent;

/* Arrows from calls to their GPU work. Each has an id from 1 up, one start and one end. */
typedef struct {
    guint32 first_started, started_count;
    guint32 ended; /* 0 for none */
} TraceFlows;

typedef struct Trace Trace;

typedef struct {
    /* A track is announced before its first event. */
    void (*track)(void *format, const TraceTrack *track);
    void (*event)(void *format, const TraceTrack *track, const TraceEvent *event, TraceFlows flows);
    /* Ends the innermost span of the track. May be NULL. */
    void (*span_end)(void *format, const TraceTrack *track, gint64 time);
    void (*value)(void *format, const TraceTrack *track, gint64 time, double value);
} TraceFormat;

/* Reads and sorts the events. Fails if there are none. */
Trace *trace_load(const ExportRequest *request, GError **error);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* Hands everything to `callbacks`, once. It stops early if `sink` fails. */
gboolean trace_play(Trace *trace, const TraceFormat *callbacks, void *format, const Sink *sink,
                    GError **error);

TraceText trace_intern(Trace *trace, const char *text);
/* Valid UTF-8. */
const char *trace_text(const Trace *trace, TraceText text);
