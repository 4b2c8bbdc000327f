/* What would shorten a run, as far as its critical path and its waits tell. */
#pragma once

#include "analysis/waits/condense.h"
#include "analysis/waits/gpu_use.h"
#include "analysis/waits/throttling.h"

typedef struct {
    gint64 gain;      /* at most */
    const char *text; /* has up to two "%s", for the names */
    const char *names[2];
    /* The evidence: one of these two. */
    PathShare share;
    WaitGroup group; /* if it has a `count` */
    /* More of it, where it is not 0. */
    gint64 swapped, memory_limit;
    QuotaUse quota;
    gint64 gpu_idle;
} Advice;

/*
 * Advice, largest gain first. Gains may overlap. `shares`, `programs` and `groups` are condensed,
 * and `parts` are the waits before that.
 */
Array *advice_for(const Waits *waits, const GpuUse *gpu, const Array *shares, const Array *programs,
                  const Array *groups, const Array *parts, TimeWindow window);

typedef struct {
    const char *function; /* NULL without samples of CPU time */
    gint64 time;          /* on all threads */
    gint64 time_on_path;
} BusiestFunction;

BusiestFunction busiest_function(const Waits *waits, const Array *parts, TimeWindow window);
