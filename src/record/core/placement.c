#include "record/core/placement.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/threads.h"
#include "record/core/clock.h"

#define SHORTEST_STAY (10 * MILLISECOND)
#define LONGEST_STAY (320 * MILLISECOND)
/* Off the CPU this long between two passes, the recorder is being kept from the CPUs left to it. */
#define STARVED (130 * MILLISECOND)
#define STAY_ONCE_STARVED (10 * SECOND)

void placement_init(Placement *placement)
{
    *placement = (Placement){.avoided_cpu = -1, .last_change = -SECOND};
    ask_for_prompt_wakeups();
    sched_getaffinity(0, sizeof placement->allowed, &placement->allowed);
}

/* The caller goes last, since it may have to wait for its new CPU. */
static void move_own_threads(const cpu_set_t *cpus)
{
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        if (tid != getpid())
            sched_setaffinity(tid, sizeof *cpus, cpus);
    }
    sched_setaffinity(0, sizeof *cpus, cpus);
}

void placement_avoid(Placement *placement, int cpu, gint64 now)
{
    gint64 cpu_time = thread_cpu_time();
    gint64 off_cpu = now - placement->last_call - (cpu_time - placement->cpu_time);
    placement->last_call = now;
    placement->cpu_time = cpu_time;
    if (placement->avoided_cpu >= 0 && off_cpu > STARVED) {
        placement_restore(placement);
        placement->avoided_cpu = -1;
        placement->last_change = now;
        placement->stay = STAY_ONCE_STARVED;
    }
    gint64 stayed = now - placement->last_change;
    if (cpu < 0 || cpu == placement->avoided_cpu || stayed < placement->stay)
        return;
    cpu_set_t others = placement->allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&others))
        move_own_threads(&others);
    placement->avoided_cpu = cpu;
    placement->last_change = now;
    /* With several busy threads there is no right answer, and moving has a cost. */
    gboolean is_restless = stayed < placement->stay + 4 * SHORTEST_STAY;
    placement->stay = is_restless ? MIN(2 * placement->stay, LONGEST_STAY) : SHORTEST_STAY;
}

void placement_restore(const Placement *placement)
{
    if (placement->avoided_cpu >= 0)
        move_own_threads(&placement->allowed);
}
