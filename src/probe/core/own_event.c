/*
 * A perf event that signals its own thread, since a CPU timer fires only on the scheduler's tick.
 * It leaves out the kernel, so it never interrupts a system call. Its descriptor is closed at once,
 * and the event lives for as long as its mapping does, which no child inherits.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "probe/core/core.h"

enum {
    /*
     * The kernel sends SIGIO, which kills, for a signal that it has no room to queue. So an event
     * ends after so many, and a thread that has blocked them all never opens the next.
     */
    MOST_SIGNALS = 4096,
    FEWEST_SIGNALS = 64,
    PARTS_OF_THE_QUEUE = 16,
    PAGE_BYTES = 4096, /* the kernel rounds it up */
};

static long open_disabled(uint64_t period_ns)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
    };
    long fd = system_call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    attributes.remove_on_exec = 0; /* before Linux 5.13 */
    return fd != -EINVAL
               ? fd
               : system_call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void own_event_open(void *_Atomic *slot, uint64_t period_ns, bool only_once)
{
    own_event_close(atomic_exchange(slot, NULL));
    struct rlimit queue = {0};
    system_call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &queue);
    uint64_t signals = queue.rlim_cur / PARTS_OF_THE_QUEUE;
    bool can_be_ended = filters_allow(SYS_close, NULL) && filters_allow(SYS_munmap, NULL) &&
                        filters_allow(SYS_perf_event_open, NULL);
    long fd = signals >= FEWEST_SIGNALS && can_be_ended ? open_disabled(period_ns) : -1;
    if (fd < 0)
        return;
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)system_call(SYS_gettid)};
    void *event = NULL;
    if (system_call(SYS_fcntl, fd, F_SETSIG, SAMPLE_SIGNAL) == 0 &&
        system_call(SYS_fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
        system_call(SYS_fcntl, fd, F_SETFL, O_ASYNC) == 0 && memory_reserve(PAGE_BYTES))
        event = memory_adopt(system_call(SYS_mmap, NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, fd),
                             PAGE_BYTES);
    /* Before it starts: its first signal may come at once, and the handler must then find it. */
    *slot = event;
    signals = only_once ? 1 : signals < MOST_SIGNALS ? signals : MOST_SIGNALS;
    if (event && system_call(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, signals) != 0)
        own_event_close(atomic_exchange(slot, NULL));
    system_call(SYS_close, fd);
}

void own_event_close(void *event)
{
    weft_unmap_memory(event, PAGE_BYTES);
}
