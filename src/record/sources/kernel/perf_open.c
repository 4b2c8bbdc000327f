#include "record/sources/kernel/perf_open.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/error.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/ring_plan.h"
#include "record/sources/kernel/spawners.h"

enum {
    /* Above this rate, stack copies would wake the recorder more often than its clock does. */
    HIGH_FREQUENCY = 2000,
    CLOCK_MOST_HZ = 100000,
};

/*
 * A round period falls into step with a program's own, and then meets the same few points of its
 * loop for ever. So the clock runs this much faster, and perf_drain leaves out the surplus.
 */
#define CLOCK_SPEED_UP 1.0397138

static void sample_on_event(struct perf_event_attr *attributes, const PerfRequest *request)
{
    const struct perf_event_attr *event = &request->event->attributes;
    attributes->type = event->type;
    attributes->config = event->config;
    attributes->config1 = event->config1;
    attributes->config2 = event->config2;
    attributes->exclude_user = event->exclude_user;
    attributes->exclude_kernel = attributes->exclude_callchain_kernel = event->exclude_kernel;
    attributes->exclude_hv = event->exclude_hv;
    attributes->exclude_host = event->exclude_host;
    attributes->exclude_guest = event->exclude_guest;
    attributes->precise_ip = event->precise_ip;
    attributes->sample_period = request->period;
    /* Some tracepoints count nanoseconds. This makes one sample of each, not one a nanosecond. */
    if (event->type == PERF_TYPE_TRACEPOINT && request->period == 1)
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
}

/* Not on cycles: at a given frequency their periods differ, and so would each sample's worth. */
static void sample_on_time(PerfEvents *events, guint64 frequency)
{
    guint64 most = MIN(kernel_setting("perf_event_max_sample_rate", G_MAXINT64), CLOCK_MOST_HZ);
    events->frequency = CLAMP(most, 1, frequency);
    events->attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    events->attributes.sample_period =
        (guint64)(1e9 / CLAMP(most, 1, events->frequency * CLOCK_SPEED_UP));
}

static struct perf_event_attr best_attributes(const PerfRequest *request)
{
    gboolean follows_tasks = !request->only_rings;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_LOST,
        .disabled = 1,
        .enable_on_exec = !request->attaches,
        .inherit = !request->attaches,
        .exclude_kernel = !request->samples,
        .exclude_hv = 1,
        .mmap = follows_tasks,
        .mmap2 = follows_tasks,
        .build_id = follows_tasks,
        .comm = follows_tasks,
        .comm_exec = follows_tasks,
        .task = follows_tasks,
        .context_switch = request->switches,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC_RAW,
        .watermark = !request->wakes_at_each_sample,
    };
    if (request->attaches && follows_tasks)
        attributes.sample_type |= PERF_SAMPLE_ID;
    if (!request->samples)
        return attributes;
    if (request->event)
        sample_on_event(&attributes, request);
    attributes.sample_type |= PERF_SAMPLE_IP;
    if (request->backtrace != BACKTRACE_NONE)
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (request->backtrace == BACKTRACE_DWARF) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = ARCH_PERF_REGISTER_MASK;
    }
    return attributes;
}

/* Gives up the feature that `cause` may be about. FALSE if there is nothing left to give up. */
static gboolean ask_for_less(struct perf_event_attr *attributes, const EventSpec *event, int cause)
{
    if (perf_may_omit_kernel(attributes, event, cause)) {
        attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
    } else if (cause == EINVAL && attributes->read_format) {
        attributes->read_format = 0; /* before Linux 6.0 */
    } else if (cause == EINVAL && attributes->build_id) {
        attributes->build_id = 0; /* before Linux 5.12 */
    } else {
        return FALSE;
    }
    return TRUE;
}

static void close_ring(gpointer data)
{
    PerfRing *ring = data;
    if (ring->page)
        munmap(ring->page, getpagesize() + ring->size);
    close(ring->fd);
}

static void close_follower(gpointer fd)
{
    close(*(int *)fd);
}

static gboolean map_ring(PerfRing *ring)
{
    guint8 *start =
        mmap(NULL, getpagesize() + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (start == MAP_FAILED)
        return FALSE;
    ring->page = (struct perf_event_mmap_page *)start;
    ring->data = start + getpagesize();
    return TRUE;
}

typedef enum {
    RINGS_OPEN,
    RINGS_REFUSED, /* errno says why */
    RINGS_TOO_LARGE,
} Outcome;

void perf_size_for_ring(struct perf_event_attr *attributes, size_t ring)
{
    if (attributes->watermark)
        attributes->wakeup_watermark = ring_watermark(ring);
    else
        attributes->wakeup_events = 1;
    if (attributes->sample_type & PERF_SAMPLE_STACK_USER)
        attributes->sample_stack_user = ring_stack_bytes(ring);
}

/* Leaves to `attributes` what can be switched off, and returns an event for the rest. */
static struct perf_event_attr split_off_task_events(struct perf_event_attr *attributes)
{
    struct perf_event_attr tasks = best_attributes(&(PerfRequest){0});
    tasks.read_format = 0;
    tasks.build_id = attributes->build_id;
    attributes->enable_on_exec = attributes->mmap = attributes->mmap2 = attributes->build_id = 0;
    attributes->comm = attributes->comm_exec = attributes->task = 0;
    return tasks;
}

static gboolean add_to_ring(PerfEvents *events, const struct perf_event_attr *attributes, pid_t pid,
                            const PerfRing *ring)
{
    int fd = perf_call(attributes, pid, (int)ring->cpu, -1);
    array_append(events->followers, &fd, fd >= 0);
    return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

static Outcome open_rings(PerfEvents *events, pid_t pid, gboolean starts_off,
                          const RingLimits *limits, const RingPlan *plan)
{
    cpu_set_t own_cpus;
    if (sched_getaffinity(0, sizeof own_cpus, &own_cpus) != 0)
        memset(&own_cpus, 0xff, sizeof own_cpus);
    events->ring_bytes = plan->own;
    perf_size_for_ring(&events->attributes, plan->own);
    array_set_size(events->followers, 0);
    array_set_size(events->rings, 0);
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        gboolean is_own = !limits->other_cpus || CPU_ISSET(cpu, &own_cpus);
        PerfRing ring = {.cpu = cpu, .size = is_own ? plan->own : plan->other};
        struct perf_event_attr attributes = events->attributes, tasks = {0};
        if (starts_off)
            tasks = split_off_task_events(&attributes);
        ring.has_ids = (attributes.sample_type & PERF_SAMPLE_ID) != 0;
        perf_size_for_ring(&attributes, ring.size);
        ring.fd = perf_call(&attributes, pid, cpu, -1);
        gboolean offline = ring.fd < 0 && errno == ENODEV && !CPU_ISSET(cpu, &own_cpus);
        if (offline)
            continue;
        if (ring.fd < 0)
            return RINGS_REFUSED;
        gboolean mapped = map_ring(&ring);
        array_add(events->rings, ring);
        if (!mapped)
            return RINGS_TOO_LARGE;
        if (starts_off && !add_to_ring(events, &tasks, pid, &ring))
            return RINGS_REFUSED;
    }
    return RINGS_OPEN;
}

PerfEvents *perf_events_open(pid_t pid, const PerfRequest *request, GError **error)
{
    g_autoptr(PerfEvents) events = g_new0(PerfEvents, 1);
    events->attributes = best_attributes(request);
    if (request->samples && !request->event)
        sample_on_time(events, request->frequency);
    events->rings = array_new(sizeof(PerfRing));
    array_set_clear_func(events->rings, close_ring);
    events->followers = array_new(sizeof(int));
    array_set_clear_func(events->followers, close_follower);
    events->spawners = spawners_new();

    gboolean fills_fast = events->attributes.sample_type & PERF_SAMPLE_STACK_USER &&
                          request->frequency > HIGH_FREQUENCY;
    RingLimits limits = ring_limits_here(pid, request->program);
    /* A program that is running already need not be on the CPUs that weft is. */
    if (request->attaches) {
        limits.own_cpus += limits.other_cpus;
        limits.other_cpus = 0;
    }
    RingPlan plan;
    /* Only a trial tells how much the user's other processes have locked. */
    for (guint64 budget = ring_budget(&limits); ring_plan(&limits, budget, fills_fast, &plan);) {
        Outcome outcome =
            open_rings(events, request->attaches ? 0 : pid, request->starts_off, &limits, &plan);
        int cause = errno;
        if (outcome == RINGS_OPEN) {
            events->shrunk = !ring_is_comfortable(plan.own);
            return g_steal_pointer(&events);
        }
        if (outcome == RINGS_TOO_LARGE) {
            budget = ring_plan_bytes(&limits, &plan) - 1;
        } else if (!ask_for_less(&events->attributes, request->event, cause)) {
            perf_explain_sampling(request->event, cause, error);
            return NULL;
        }
    }
    (void)fail_with(error, "no locked memory is left for perf events; raise 'ulimit -l'");
    return NULL;
}

void perf_events_switch(const PerfEvents *events, gboolean on)
{
    for (guint i = 0; i < events->rings->len; i++)
        ioctl(array_index(events->rings, PerfRing, i).fd,
              on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_free(PerfEvents *events)
{
    if (!events)
        return;
    array_unref(events->followers);
    g_clear_pointer(&events->chosen_ids, g_hash_table_unref);
    array_unref(events->rings);
    g_hash_table_unref(events->spawners);
    g_free(events);
}
