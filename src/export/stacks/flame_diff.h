/* A flame graph of two sets of runs, coloured by how each frame's own time changed. */
#pragma once

#include "analysis/diff/function_names.h"
#include "analysis/timeline/profile_kinds.h"
#include "base/sink.h"

typedef struct FlameDiff FlameDiff;

/* Borrows `names`. */
FlameDiff *flame_diff_new(FunctionNames *names);
void flame_diff_free(FlameDiff *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlameDiff, flame_diff_free)

/* Fails if the report has no samples, or has them in another unit than the reports before it. */
gboolean flame_diff_add(FlameDiff *flame, Side side, Report *report, TimeWindow window,
                        ProfileKind kind, GError **error);

typedef struct {
    const Frame *frame;
    guint32 depth; /* 0 for the whole */
    gint64 width;
    double heat;              /* from -1 to 1, by the change in its own time */
    const char *self, *total; /* such as "100.0 to 130.0 ms (+30.0%)" */
} FlameChange;

/* One of these two, once, after each side has been given a report. The first goes depth first. */
void flame_diff_visit(FlameDiff *flame, void (*visit)(const FlameChange *change, void *data),
                      void *data);
void flame_diff_write(FlameDiff *flame, const char *old_name, const char *new_name, Sink *sink);
