/*
 * The pictures that a program showed, which its users call frames; in this code a frame is part of
 * a stack. Picture N of a surface lasts from the end of its present N - 1 to the end of its present
 * N. Presents come from WEFT_PRESENTS, or else from the tables of calls.
 */
#pragma once

#include "model/presents/graphics_apis.h"

/* What a frame could not have been quicker than. */
typedef enum {
    PACE_CPU,
    PACE_GPU,
    PACE_PRESENT, /* the thread waited in the API while the GPU was idle, as for the display */
    PACE_SLEEP,   /* it slept while the GPU was idle, as in a frame limiter */
    PACE_UNKNOWN, /* it waited in the API, and there are no workloads to say for what */
    PACE_COUNT,
} Pace;

extern const char *const pace_names[PACE_COUNT];

typedef struct {
    TimeWindow span;
    gint64 thread;     /* that presented it */
    gint64 rowid;      /* of its present */
    gint64 cpu_time;   /* in which that thread neither slept nor waited in the API */
    gint64 gpu_time;   /* in which any work of its process ran; -1 if that has no workloads */
    gint64 usual_time; /* the median of the frames around it; 0 if there are too few */
    Pace pace;
} Present;

/* What a program presents to: a window on the screen, or a swap chain. */
typedef struct {
    const GraphicsApi *api;
    const char *table; /* of its presents */
    gint64 process;
    guint number; /* from 1, among those of its process and API */
    gboolean is_only_one;
    /* Present. The first has no known start, and spans only its present. */
    Array *presents;
} Surface;

/* Every Surface, in order of process, API and first present. */
const Array *report_surfaces(Report *report);

static inline gint64 present_interval(const Present *present)
{
    return present->span.end - present->span.start;
}

/* The usual thresholds of a stutter. */
#define STUTTER_FACTOR 2
#define STUTTER_EXCESS_MS 4

static inline gboolean present_stutters(const Present *present, double factor, double excess_ms)
{
    double time = (double)present_interval(present), usual = (double)present->usual_time;
    return usual > 0 && time > usual && time >= factor * usual && time - usual >= excess_ms * 1e6;
}

/* Such as "Vulkan frames" or "Vulkan frame time, window 2", for `what` in the middle. Interned. */
const char *surface_title(Report *report, const Surface *surface, const char *what);
