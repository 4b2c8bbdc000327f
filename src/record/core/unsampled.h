/*
 * The CPU time that samples miss. A thread is first sampled after a whole period, so each one loses
 * the end of its life, and a short one loses all of it. Those remainders are added up for each
 * start function, and every period of them becomes a sample of "FUNCTION [unsampled]".
 */
#pragma once

#include "record/stacks/unwinding.h"

/* One thread's account. Its times count only inside the window. */
typedef struct {
    gint64 cpu_ns;
    gint64 sampled_periods;
    guint32 migrations;
    guint32 ended_children;
    guint32 execs;
    guint32 cpu; /* these two: where and when it is known to have run */
    gint64 time;
    guint64 function; /* that it started in; 0 for a main thread, or if unknown */
} CpuAccount;

typedef struct Unsampled Unsampled;

Unsampled *unsampled_new(Unwinding *unwinding, gint64 period_ns, gboolean by_timers);

/* `thread` is as the journal has it. `name` stands in where the function has none. */
void unsampled_settle(Unsampled *unsampled, const CpuAccount *account, gint64 thread,
                      AddressSpace *space, const char *name);
