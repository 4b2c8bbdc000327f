/*
 * A profile is a stream of weighted stacks in one unit, such as samples, time or bytes. Each source
 * of them feeds profile_add, and summaries, trees, flame graphs and exports read only the sums.
 *
 *     g_autoptr(Profile) profile = profile_of_samples(report, (ProfileQuery){window});
 *     foreach(const WeightedStack, sum, profile->sums)
 *         show(&profile->stacks->stacks[sum->stack], sum->weight);
 */
#pragma once

#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"
#include "model/window.h"

typedef enum {
    UNIT_SAMPLES,
    UNIT_CYCLES,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_COUNT, /* of whatever WeightNames.weight says */
} WeightUnit;

/* "sample", "cycle", "nanosecond", "byte" or "count". */
const char *weight_unit_name(WeightUnit unit);

/* For a weight that its unit does not explain. The texts live as long as the report. */
typedef struct {
    const char *weight;        /* as pprof names a sample type: "alloc_space", "cache-misses" */
    const char *second_weight; /* the same, of a count; NULL if there is none */
    const char *phrase;        /* what follows an amount in a heading: "held at the peak" */
} WeightNames;

typedef struct {
    gint64 thread; /* globalTid; 0 in a flat profile, and in a sum over threads */
    gint64 time;
    guint32 stack;
    gint64 weight;
    /* For samples, the nanoseconds or events that they stand for. For time, how many calls.
     * For bytes, how many blocks. */
    gint64 second_weight;
} WeightedStack;

typedef struct {
    TimeWindow window;
    gboolean with_inlined;                              /* inlined calls get frames of their own */
    gboolean by_thread;                                 /* each thread gets sums of its own */
    gboolean (*wants)(gint64 thread, const void *data); /* NULL for all threads */
    const void *data;
    gboolean with_interpreter; /* Python's own C frames stay, and inlined calls get none */
} ProfileQuery;

typedef struct {
    Report *report;
    ProfileQuery query;
    WeightUnit unit;
    WeightNames names;  /* all NULL for CPU samples, cycles and elapsed time */
    gint64 period;      /* the nanoseconds that a sample stands for, or 0 */
    SampledEvent event; /* if the samples are of one */
    gboolean is_flat;   /* imported from hpcrun-flat: no threads, no times, one frame in a stack */
    gboolean has_other_events, has_several_periods; /* of a flat one */
    const Stacks *stacks;
    Array *sums; /* a WeightedStack for each stack that has any weight, at its last time */

    KeySet sum_keys, frame_keys, site_keys;
    StacksBuilder own_stacks;
} Profile;

/* Of an import with several events or sample types, the one that is shown. */
Profile *profile_of_samples(Report *report, ProfileQuery query);
/* Of a Hexagon log. */
Profile *profile_of_cycles(Report *report, ProfileQuery query);
/* The first event with samples, unless one is named. It has no event if there is no such one. */
Profile *profile_of_flat_event(Report *report, ProfileQuery query, const char *event);
/* Each call is the innermost frame of its stack. Only the time inside the window counts. */
Profile *profile_of_os_calls(Report *report, ProfileQuery query);

/* An amount of its weight for a person: "12 samples", "1.500 ms", "3.2 MB", "40 cache-misses". */
char *profile_weight_text(const Profile *profile, gint64 weight);

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* For a source of stacks. Without `stacks`, it takes each of its own from profile_stack_of. */
Profile *profile_new(Report *report, ProfileQuery query, WeightUnit unit, const Stacks *stacks);
/* It is left out unless the query wants its thread and time. */
void profile_add(Profile *profile, WeightedStack more);
/* After the last is added. Returns `profile`. */
Profile *profile_finish(Profile *profile);

/* A recorded stack with up to two more frames inside it. Their names are interned, or NULL. */
typedef struct {
    StacksKind source;
    guint32 stack;
    const char *call;
    const char *marker;       /* the innermost, such as "[Mutex]" */
    gboolean skips_allocator; /* the same for all of a profile's; see stacks_allocator_depth */
} StackSite;

guint32 profile_stack_of(Profile *profile, StackSite site);
