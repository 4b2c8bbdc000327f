/* What the viewer keeps of the analysis of waits: the critical path, and who woke whom. */
#pragma once

#include "analysis/timeline/arrows.h"

/* What many steps have in common. */
typedef struct {
    Group owner;   /* a thread or a GPU; GROUP_REPORT where nothing is known */
    gint64 stream; /* -1 unless it is on a GPU */
    guint kind;    /* TimeKind */
    const char *name;
} PathLabel;

typedef struct {
    Track *steps;  /* each event's label is a position in `labels` */
    Array *labels; /* PathLabel */
    ArrowIndex *wakes;

    Report *report;
    Array *sources; /* WaitSource */
    BlockPool *pool;
    Archive *archive; /* if it was read from one */
} PathIndex;

/* Builds it, if need be, and then drops the bulky caches: no other thread may be using any. */
const PathIndex *path_index_build(Report *report);
/* NULL until it is built. Any thread may call this. */
const PathIndex *path_index_find(Report *report);
