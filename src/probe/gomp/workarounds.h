/* Replacements for the entry points of GCC's runtime that LLVM's runtime gets wrong. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "probe/gomp/entry_points.h"

/* In gomp.c. */
void *llvm_function(Entry entry);

typedef void TaskBody(void *data);
typedef void TaskCopier(void *to, void *from);

/* For a loop that counts down. A chunk size follows `step` unless the schedule is `runtime`. */
#define DECLARE_LOOP_WORKAROUND(name, schedule) \
    bool workaround_GOMP_loop_ull_##name##_start(bool counts_up, uint64_t start, uint64_t end, \
                                                 int64_t step, ...);
UNSIGNED_LOOPS(DECLARE_LOOP_WORKAROUND)

/* For a task that has a copy function and may not be deferred. */
void workaround_GOMP_task(TaskBody *body, void *data, TaskCopier *copy, long size, long alignment,
                          bool may_defer, unsigned flags, void **dependences, int priority,
                          void *detach);

typedef void Taskloop(TaskBody *body, void *data, TaskCopier *copy, long size, long alignment,
                      unsigned flags, unsigned long division, int priority, uint64_t start,
                      uint64_t end, uint64_t step);
Taskloop workaround_GOMP_taskloop, workaround_GOMP_taskloop_ull;
