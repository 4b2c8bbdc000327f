/* Time that the profiler took from the program's threads. */
#include "analysis/waits/gather.h"

/* Values of ENUM_CUPTI_OVERHEAD_TYPE. CUDA has the other kinds when it is not profiled, too. */
enum {
    CUPTI_BUFFER_FLUSH = 3,
    CUPTI_RESOURCE = 5,
};

static void add_overhead(Waits *waits, const TimedEvent *event)
{
    /* A thread that did nothing else is the profiler's own. */
    guint32 thread = waits_find_thread(waits, event->thread);
    if (thread != NOBODY)
        gather_wait(waits, thread, TIME_OVERHEAD, event->start, event->end,
                    gather_label(waits, event->name, NULL));
}

void gather_overhead(Waits *waits)
{
    g_autoptr(EventScan) own = gather_scan(waits, "PROFILER_OVERHEAD", 0, NULL);
    for (const TimedEvent *event; (event = event_scan_next(own));)
        add_overhead(waits, event);
    g_autoptr(EventScan) cupti =
        gather_scan(waits, "CUPTI_ACTIVITY_KIND_OVERHEAD", 0, "overheadType");
    for (const TimedEvent *event; (event = event_scan_next(cupti));) {
        if (event->columns[0].integer >= CUPTI_BUFFER_FLUSH &&
            event->columns[0].integer <= CUPTI_RESOURCE)
            add_overhead(waits, event);
    }
}
