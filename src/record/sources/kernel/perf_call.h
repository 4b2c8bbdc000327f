/* perf_event_open, and what its refusals mean. Each explanation sets `error` and is FALSE. */
#pragma once

#include <sys/types.h>

#include "record/sources/events/event.h"

/* A number from /proc/sys/kernel/. */
gint64 kernel_setting(const char *name, gint64 if_absent);

int perf_call(const struct perf_event_attr *attributes, pid_t pid, int cpu, int leader);

/* Whether asking again for user mode alone is worth it. `event` may be NULL. */
gboolean perf_may_omit_kernel(const struct perf_event_attr *attributes, const EventSpec *event,
                              int cause);

/* For a refusal of the right to do what `paranoia` is the highest setting to allow. */
gboolean perf_explain(int cause, int paranoia, GError **error);
/* Whether a running thread could be sampled now. */
gboolean perf_try_thread(guint32 tid, GError **error);
/* Fails unless each of those running processes can be sampled, or read from outside, or both. */
gboolean perf_check_rights(const Array *pids, GError **error);
/* With a null `event`, of sampling on time. */
gboolean perf_explain_sampling(const EventSpec *event, int cause, GError **error);

/* Where a counter counts: for a process from its next exec, or on one box of one CPU's socket. */
typedef struct {
    pid_t pid;
    const Pmu *box;
    int cpu;
    int leader;          /* of its group, or -1 */
    gboolean is_running; /* then `pid` is a thread, whose counter starts disabled */
} CounterPlace;

/*
 * Returns the descriptor, or -1 with the reason. A group is read at once, and on a box its leader
 * starts disabled. `omits_kernel` is set if the system allows no more than user mode.
 */
int perf_open_counter(const EventSpec *event, CounterPlace place, gboolean *omits_kernel,
                      GError **error);
/* Whether it could be counted now. */
gboolean perf_try_counter(const EventSpec *event, GError **error);
