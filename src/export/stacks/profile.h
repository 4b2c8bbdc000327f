/* What the stack formats write: each distinct stack of each thread, and what was spent there. */
#pragma once

#include "analysis/waits/timed_stacks.h"
#include "export/export.h"
#include "model/stacks/sampling.h"

typedef struct {
    gint64 thread;
    guint32 stack;
    const char *call; /* the OS call made from the stack, or NULL */
    gint64 count;     /* of sampling periods, cycles or calls */
    gint64 cost;      /* nanoseconds, or the profile's events; 0 where the period is unknown */
} ProfilePath;

/* What stands for the CPU's stacks. */
typedef enum {
    PROFILE_OF_RECORDING,
    PROFILE_OF_HEXAGON_LOG, /* counts cycles */
    PROFILE_OF_FLAT_FILES,  /* has no threads, and one frame in a stack */
} ProfileOrigin;

typedef struct {
    Report *report;
    ExportStacks kind;
    gint64 period;      /* the nanoseconds that a sample stands for, or 0 */
    SampledEvent event; /* if the samples are of one */
    ProfileOrigin origin;
    GArray *paths; /* ProfilePath */

    const Stacks *stacks;
    TimedStacks *timed;  /* holds `stacks`, for time off the CPU and wall time */
    const char **labels; /* for each frame of `stacks` */
    GArray *frames;
} Profile;

/* Fails if the report has no such stacks. */
Profile *profile_new(const ExportRequest *request, GError **error);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The path's Frames by frame_label, outermost first, at least one; valid until the next call. */
const GArray *profile_frames(Profile *profile, const ProfilePath *path);

/* The thread's name, else the process's, else its id; in a flat profile, the module's. Interned. */
const char *profile_root_label(const Profile *profile, const ProfilePath *path);
