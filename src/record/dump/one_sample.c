#include "record/dump/one_sample.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/perf_drain.h"

enum {
    PERIOD_NS = 100000,
    RING_BYTES = 64 << 10,
    STACK_BYTES = 60 << 10,
};

gboolean one_sample_ask(OneSample *sample, guint32 tid)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = ARCH_PERF_REGISTER_MASK,
        .sample_stack_user = STACK_BYTES,
        .disabled = 1,
        .exclude_hv = 1,
        .wakeup_events = 1,
    };
    int fd = perf_call(&attributes, (pid_t)tid, -1, -1);
    if (fd < 0 && perf_may_omit_kernel(&attributes, NULL, errno)) {
        attributes.exclude_kernel = 1;
        fd = perf_call(&attributes, (pid_t)tid, -1, -1);
    }
    if (fd < 0)
        return FALSE;
    void *ring = mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close(fd);
        errno = ENOMEM;
        return FALSE;
    }
    *sample = (OneSample){fd, ring};
    /* The event turns itself off after one. */
    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
    return TRUE;
}

gboolean one_sample_read(const OneSample *sample, UnwindInput *input)
{
    const struct perf_event_mmap_page *page = sample->ring;
    guint64 size = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    Cursor records = cursor_over((const guint8 *)page + getpagesize(), MIN(size, RING_BYTES));
    struct perf_event_header header;
    while (cursor_read(&records, &header, sizeof header) && header.size >= sizeof header) {
        Cursor body = cursor_split(&records, header.size - sizeof header);
        if (header.type == PERF_RECORD_SAMPLE)
            return perf_take_user_stack(&body, input);
    }
    return FALSE;
}

void one_sample_close(OneSample *sample)
{
    if (!sample->ring)
        return;
    munmap(g_steal_pointer(&sample->ring), getpagesize() + RING_BYTES);
    close(sample->fd);
}
