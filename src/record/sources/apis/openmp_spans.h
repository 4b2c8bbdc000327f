/* OpenMP spans on their way to becoming rows, and the regions that some of them end with. */
#pragma once

#include "record/sources/apis/api.h"

enum {
    OPENMP_TABLE_COUNT = 18,
    OPENMP_KINDS = 8,
};

typedef struct {
    TableId table;
    guint kind; /* chooses its name */
    gint64 start;
    gint64 correlation;
    gint64 details[4]; /* the table's columns after eventKind; 0 is NULL */
} OpenmpSpan;

typedef struct {
    OpenmpSpan span;
    gint64 global_tid;
} ThreadsSpan;

typedef struct {
    Stretch open; /* while a run of records is decoded, a part of the window; else empty */
    ThreadsSpan last_rows[OPENMP_TABLE_COUNT];
    RowValue names[OPENMP_TABLE_COUNT][OPENMP_KINDS];
    gint64 site_count;
    GHashTable *programs; /* how many that use OpenMP each pid has run */
    gboolean has_libomp;
    gboolean saw_runtime;
    guint64 noted; /* a bit for each OpenmpEvent that the user has been told of */
} OpenmpRun;

typedef struct {
    GHashTable *regions; /* those that a thread has yet to leave, by id */
    GHashTable *sites;   /* their numbers, by address */
    gboolean has_begun;
    guint64 id_offset; /* keeps numbers apart from those of a program that ran before an exec */
} OpenmpProcess;

#define OPENMP_TABLE(name) TABLE_OPENMP_EVENT_KIND_##name

void openmp_write(ApiContext *context, const OpenmpSpan *span, gint64 end);

/*
 * LLVM reports that a worker left a region only when it is woken for the next, so such a span is
 * cut at the region's end. It is kept until that is known, since another thread reports it.
 */
void openmp_write_within(ApiContext *context, gint64 region, const OpenmpSpan *span, gint64 end);
void openmp_region_ended(ApiContext *context, gint64 region, gint64 time);
void openmp_region_left(ApiContext *context, gint64 region, guint64 team_size);

/* The number of the construct at `address`, for WEFT_OPENMP_SITES. */
gint64 openmp_site(ApiContext *context, guint64 address, gint64 time);

void openmp_begin_process(ApiContext *context);
void openmp_end_process(ApiContext *context, gint64 time);
