#include "record/core/unsampled.h"

#include <unistd.h>

#include "record/core/clock.h"

/* A timer fires only on the scheduler's tick, which comes at least this often. */
#define LONGEST_TICK (10 * MILLISECOND)

enum {
    CARRY_BITS = 12,
    /* A remainder below one such part of a thread's time is within the noise of sampling. */
    NEGLIGIBLE_PARTS = 20,
};

struct Unsampled {
    Unwinding *unwinding;
    gint64 period_ns;
    gboolean by_timers;
    guint32 cpu_count;
    gint64 carries[1 << CARRY_BITS]; /* by a hash of the start function */
};

Unsampled *unsampled_new(Unwinding *unwinding, gint64 period_ns, gboolean by_timers)
{
    Unsampled *unsampled = g_new(Unsampled, 1);
    *unsampled = (Unsampled){unwinding, period_ns, by_timers, sysconf(_SC_NPROCESSORS_CONF)};
    /* Each starts at another phase, so that functions which are seen once get their share too. */
    g_autoptr(GRand) phases = g_rand_new_with_seed(0);
    for (size_t i = 0; i < G_N_ELEMENTS(unsampled->carries); i++)
        unsampled->carries[i] = (gint64)g_rand_double_range(phases, 0, (double)period_ns);
    return unsampled;
}

/*
 * More than this is missing for another reason, such as a kernel that may not be sampled. perf
 * counts a period on each CPU, and related threads trade those counts, so one may end with a child.
 */
static gint64 largest_remainder(const Unsampled *unsampled, const CpuAccount *account)
{
    if (unsampled->by_timers)
        return (unsampled->period_ns + LONGEST_TICK) * (1 + (gint64)account->execs);
    gint64 cpus = MIN(1 + (gint64)account->migrations, unsampled->cpu_count);
    return unsampled->period_ns * cpus * (1 + (gint64)account->ended_children);
}

static gint64 *carry_of(Unsampled *unsampled, guint64 function, const AddressSpace *space,
                        const char *name)
{
    const Mapping *mapping = function ? address_space_find(space, function) : NULL;
    guint64 key = mapping && mapping->module
                      ? (mapping->module->serial << 40) + function - mapping->start
                      : g_str_hash(name);
    return &unsampled->carries[key * 0x9e3779b97f4a7c15ULL >> (64 - CARRY_BITS)];
}

void unsampled_settle(Unsampled *unsampled, const CpuAccount *account, gint64 thread,
                      AddressSpace *space, const char *name)
{
    gint64 period = unsampled->period_ns, most = largest_remainder(unsampled, account);
    /* By that trade, a thread may also get a sample for time that another has used. */
    gint64 remainder = CLAMP(account->cpu_ns - account->sampled_periods * period,
                             unsampled->by_timers ? 0 : -most, most);
    if (!account->cpu_ns || ABS(remainder) < account->cpu_ns / NEGLIGIBLE_PARTS)
        return;
    gint64 *carry = carry_of(unsampled, account->function, space, name);
    *carry += remainder;
    if (*carry < period)
        return;
    unwinding_add(unsampled->unwinding,
                  &(StackJob){.kind = JOURNAL_Sample,
                              .sample = {thread, account->time, account->cpu, *carry / period},
                              .is_unsampled = TRUE,
                              .tail = name,
                              .tail_size = strlen(name) + 1,
                              .space = space,
                              .callee = account->function});
    *carry %= period;
}
