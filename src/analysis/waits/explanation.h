/* All that `weft why` has to say of a run, before it is put into words. */
#pragma once

#include "analysis/waits/memory_findings.h"
#include "analysis/waits/python.h"
#include "analysis/waits/repeats.h"

typedef struct {
    const Waits *waits;
    gint64 whole;      /* the time that was asked about */
    TimeWindow window; /* that, or the part of it that has events if that is less than half */
    gint64 wall;       /* its length */
    Array *shares, *programs; /* PathShare, condensed */
    Array *groups;            /* WaitGroup, condensed */
    Array *advice;
    PythonFindings python;
    OutOfMemory out_of_memory;
    GpuUse *gpu;               /* or NULL */
    gboolean has_launch_sites; /* whether any kernel has a backtrace */
    Repeats *repeats;          /* or NULL */
    /* Of the path: where the chain breaks, where it is inferred, and in code without symbols. */
    gint64 unexplained, inferred, nameless;
    /* Has a function only if that is off the path, and the path is certain enough to say so. */
    BusiestFunction off_path;
} Explanation;

Explanation *explain(const Waits *waits, TimeWindow window);
void explanation_free(Explanation *explanation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Explanation, explanation_free)
