#include "record/sources/kernel/perf_call.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "record/core/procfs.h"
#include "record/outside/rights.h"

/* The highest kernel.perf_event_paranoid that allows each. */
enum {
    PARANOIA_FOR_SOCKETS = 0,
    PARANOIA_FOR_KERNEL = 1,
    PARANOIA_FOR_USER = 2,
};

gint64 kernel_setting(const char *name, gint64 if_absent)
{
    g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
                                                        : if_absent;
}

int perf_call(const struct perf_event_attr *attributes, pid_t pid, int cpu, int leader)
{
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

static gboolean is_denial(int cause)
{
    return cause == EACCES || cause == EPERM;
}

gboolean perf_may_omit_kernel(const struct perf_event_attr *attributes, const EventSpec *event,
                              int cause)
{
    return is_denial(cause) && !attributes->exclude_kernel &&
           !(event && (event->levels_chosen || event->only_in_kernel || event->boxes->len));
}

gboolean perf_explain(int cause, int paranoia, GError **error)
{
    gint64 setting = kernel_setting("perf_event_paranoid", 0);
    gboolean is_filtered = (is_denial(cause) || cause == ENOSYS) && prctl(PR_GET_SECCOMP) > 0;
    if (setting > paranoia && (cause == EACCES || (cause == EPERM && !is_filtered)))
        return fail_with(error,
                         "kernel.perf_event_paranoid is %" G_GINT64_FORMAT
                         "; 'sudo sysctl kernel.perf_event_paranoid=%d' allows %s",
                         setting, paranoia,
                         paranoia == PARANOIA_FOR_USER ? "perf events" : "it, as CAP_PERFMON does");
    if (is_filtered)
        return fail_with(error, "a seccomp filter denies perf_event_open, as containers do; "
                                "'docker run --cap-add PERFMON' allows it");
    if (cause == EMFILE)
        return fail_with(error, "perf events need a descriptor for each CPU; raise 'ulimit -n'");
    errno = cause;
    return fail_errno(error, "perf_event_open failed");
}

static gboolean may_open_on(guint32 tid)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    int fd = perf_call(&attributes, (pid_t)tid, -1, -1);
    return fd >= 0 && close(fd) == 0;
}

gboolean perf_try_thread(guint32 tid, GError **error)
{
    if (may_open_on(tid))
        return TRUE;
    int cause = errno;
    return is_denial(cause) && may_open_on(0) ? rights_explain(tid, error)
                                              : perf_explain(cause, PARANOIA_FOR_USER, error);
}

gboolean perf_check_rights(const Array *pids, GError **error)
{
    for (guint i = 0; i < pids->len; i++) {
        guint32 pid = array_index(pids, guint32, i);
        g_autoptr(GError) unreadable = NULL, unsampled = NULL;
        if (rights_may_read(pid, &unreadable) ||
            perf_try_thread(procfs_living_thread(pid), &unsampled))
            continue;
        if (g_str_equal(unreadable->message, unsampled->message))
            return fail_with(error, "cannot look into process %u: %s", pid, unreadable->message);
        return fail_with(error, "cannot look into process %u: %s. Nor can it be sampled: %s", pid,
                         unreadable->message, unsampled->message);
    }
    return TRUE;
}

static gboolean has_core_pmu(void)
{
    g_autoptr(GPtrArray) pmus = pmu_find("*");
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = pmus->pdata[i];
        g_autofree char *cpus = pmu_read(pmu, "", "cpus");
        if (pmu->type == PERF_TYPE_RAW || cpus)
            return TRUE;
    }
    return FALSE;
}

static gboolean explain_event(const EventSpec *event, int cause, GError **error)
{
    guint32 type = event->attributes.type;
    gboolean is_core =
        type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
    gboolean is_unknown = cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV;
    if (is_unknown && is_core && !has_core_pmu())
        return fail_with(error, "this machine has no hardware counters, as is usual in a virtual "
                                "machine");
    if (is_unknown)
        return fail_with(error, "this machine's PMU does not have it");
    if (cause == EINVAL)
        return fail_with(error, "its PMU refuses that encoding or those modifiers");
    if (cause == EBUSY)
        return fail_with(error, "another program holds its PMU");
    gboolean needs_kernel = event->only_in_kernel || !event->attributes.exclude_kernel;
    return perf_explain(cause,
                        event->boxes->len ? PARANOIA_FOR_SOCKETS
                        : needs_kernel    ? PARANOIA_FOR_KERNEL
                                          : PARANOIA_FOR_USER,
                        error);
}

gboolean perf_explain_sampling(const EventSpec *event, int cause, GError **error)
{
    if (!event)
        return perf_explain(cause, PARANOIA_FOR_USER, error);
    if (!perf_try_counter(event, error))
        return FALSE;
    if (cause == EINVAL || cause == EOPNOTSUPP)
        return fail_with(error, "its PMU counts it but cannot interrupt for it; use --counters");
    return explain_event(event, cause, error);
}

int perf_open_counter(const EventSpec *event, CounterPlace place, gboolean *omits_kernel,
                      GError **error)
{
    if (event->absence || (event->only_in_kernel && event->attributes.exclude_kernel)) {
        (void)fail_with(error, "%s", event->absence ?: "it occurs only in the kernel, not in :u");
        return -1;
    }
    struct perf_event_attr attributes = event->attributes;
    attributes.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.disabled = place.leader < 0;
    if (place.box) {
        attributes.type = place.box->type;
        place.pid = -1;
    } else {
        attributes.inherit = 1;
        attributes.enable_on_exec = !place.is_running;
        place.cpu = -1;
    }
    int fd = perf_call(&attributes, place.pid, place.cpu, place.leader), cause = errno;
    if (fd < 0 && perf_may_omit_kernel(&attributes, event, cause)) {
        attributes.exclude_kernel = attributes.exclude_hv = 1;
        fd = perf_call(&attributes, place.pid, place.cpu, place.leader);
        /* A PMU that cannot tell the modes apart says EINVAL, and the first answer says more. */
        cause = errno == EINVAL ? cause : errno;
        *omits_kernel = fd >= 0;
    }
    if (fd < 0)
        explain_event(event, cause, error);
    return fd;
}

gboolean perf_try_counter(const EventSpec *event, GError **error)
{
    CounterPlace place = {.leader = -1};
    if (event->boxes->len) {
        place.box = event->boxes->pdata[0];
        place.cpu = array_index(place.box->cpus, int, 0);
    }
    int fd = perf_open_counter(event, place, &(gboolean){0}, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}
