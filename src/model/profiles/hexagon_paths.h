/* The tree of call paths of a Hexagon log, and the calls and cycles of each in a stretch of time.
 */
#pragma once

#include "model/profiles/hexagon_program.h"
#include "model/stacks/stacks.h"

#define NO_PATH G_MAXUINT32
#define NO_CALLER G_MAXUINT32

typedef struct {
    guint32 parent;           /* or NO_PATH */
    guint32 depth;            /* 0 for a root */
    guint32 function, caller; /* positions in hexagon_functions; the second may be NO_CALLER */
    gint64 thread;
} CallPath;

typedef struct {
    gint64 calls, self_cycles;
} PathWeight;

gboolean report_has_call_paths(Report *report);

/* Every CallPath. Each is followed by all that extend it. */
const Array *report_call_paths(Report *report);
/* One for each path. The caller frees it. */
PathWeight *call_paths_weigh(Report *report, TimeWindow window);

/* The paths as stacks. Those too deep to draw share one that ends in a marker. */
const Stacks *call_paths_stacks(Report *report);
/* The position in those stacks of the path at `position`. */
guint32 call_path_stack(const Stacks *stacks, guint32 position);
