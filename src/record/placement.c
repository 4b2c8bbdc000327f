#include "record/placement.h"

#include "record/clock.h"

/* With several busy threads there is no right answer, and moving has a cost. */
#define SHORTEST_STAY (10 * MILLISECOND)

void placement_init(Placement *placement)
{
    *placement = (Placement){.avoided_cpu = -1};
    sched_getaffinity(0, sizeof placement->allowed, &placement->allowed);
}

void placement_avoid(Placement *placement, int cpu, gint64 now)
{
    if (cpu < 0 || cpu == placement->avoided_cpu || now < placement->next_change)
        return;
    cpu_set_t others = placement->allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&others))
        sched_setaffinity(0, sizeof others, &others);
    placement->avoided_cpu = cpu;
    placement->next_change = now + SHORTEST_STAY;
}

void placement_restore(const Placement *placement)
{
    sched_setaffinity(0, sizeof placement->allowed, &placement->allowed);
}
