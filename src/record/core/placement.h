/*
 * Keeps the recorder's threads off the CPU where the program is busiest. The scheduler tends to run
 * a woken thread where its waker is, in a virtual machine even while another CPU is idle, and the
 * program would then wait while its own events are drained.
 */
#pragma once

#include <glib.h>
#include <sched.h>

typedef struct {
    cpu_set_t allowed;
    int avoided_cpu;
    gint64 last_change;
    gint64 stay;
    gint64 last_call, cpu_time; /* the second is the main thread's, at that call */
} Placement;

void placement_init(Placement *placement);
/* For the main thread to call. A negative `cpu` changes nothing. */
void placement_avoid(Placement *placement, int cpu, gint64 now);
void placement_restore(const Placement *placement);
