#include "record/sources/kernel/counter_groups.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "record/core/procfs.h"
#include "record/sources/events/cha.h"
#include "record/sources/kernel/perf_call.h"

enum {
    GROUP_SIZE = G_N_ELEMENTS(((CounterGroup *)NULL)->counters),
};
G_STATIC_ASSERT((int)GROUP_SIZE == (int)CHA_COUNTERS);

typedef struct {
    const CounterList *list;
    const Target *target;
    pid_t pid;        /* the program, or the attached thread whose turn it is */
    int first_socket; /* where the program starts */
    Array *groups;
    GHashTable *turns; /* from a box, a CPU and a turn to its group's position plus one */
    gboolean omits_kernel;
} Opening;

static void close_group(gpointer data)
{
    const CounterGroup *group = data;
    for (guint i = group->size; i--;)
        close(group->counters[i].fd);
}

static CounterGroup *group_for(Opening *opening, guint index, const Pmu *box, int cpu)
{
    const EventSpec *event = opening->list->events->pdata[index];
    Array *groups = opening->groups;
    guint position = groups->len + 1;
    if (box && event->is_cha) {
        char *key = g_strdup_printf("%d %d %u", box->number, cpu,
                                    array_index(opening->list->schedule.turns, guint, index));
        position = GPOINTER_TO_UINT(g_hash_table_lookup(opening->turns, key)) ?: position;
        g_hash_table_insert(opening->turns, key, GUINT_TO_POINTER(position));
    }
    CounterGroup fresh = {.socket = box ? cpu_socket(cpu) : NO_SOCKET,
                          .box = box ? box->number : -1};
    if (position > groups->len)
        array_add(groups, fresh);
    return &array_index(groups, CounterGroup, position - 1);
}

static gboolean open_counter(Opening *opening, guint index, const Pmu *box, int cpu, GError **error)
{
    CounterGroup *group = group_for(opening, index, box, cpu);
    CounterPlace place = {opening->pid, box, cpu, group->size ? group->counters[0].fd : -1,
                          opening->target->running != NULL};
    int fd = perf_open_counter(opening->list->events->pdata[index], place, &opening->omits_kernel,
                               error);
    if (fd >= 0)
        group->counters[group->size++] = (Counter){index, fd};
    return fd >= 0;
}

/* A running thread has a counter of its own, which only those that it starts from now on share. */
static gboolean open_for_program(Opening *opening, guint index, GError **error)
{
    const Array *running = opening->target->running;
    if (!running)
        return open_counter(opening, index, NULL, -1, error);
    foreach(const SystemId, id, running)
    {
        g_autoptr(GError) refusal = NULL;
        opening->pid = (pid_t)id->tid;
        if (open_counter(opening, index, NULL, -1, &refusal))
            continue;
        array_set_size(opening->groups, opening->groups->len - 1);
        char state = procfs_thread_state(*id);
        if (state && state != 'Z' && state != 'X')
            return fail_with(error, "%s", refusal->message);
    }
    return TRUE;
}

/* The mask has one CPU for each socket. An event on any other would count that socket twice. */
static gboolean open_event(Opening *opening, guint index, GError **error)
{
    const EventSpec *event = opening->list->events->pdata[index];
    if (!event->boxes->len)
        return open_for_program(opening, index, error);
    guint opened = 0;
    for (guint i = 0; i < event->boxes->len; i++) {
        const Pmu *box = event->boxes->pdata[i];
        for (guint j = 0; j < box->cpus->len; j++) {
            int cpu = array_index(box->cpus, int, j);
            if (event->box != EVERY_BOX && cpu_socket(cpu) != opening->first_socket)
                continue;
            if (!open_counter(opening, index, box, cpu, error))
                return FALSE;
            opened++;
        }
    }
    return opened || fail_with(error, "socket %d, where the program starts, has no such box",
                               opening->first_socket);
}

Array *counter_groups_open(const CounterList *list, const Target *target, Recording *recording,
                           GError **error)
{
    g_autoptr(Array) groups = array_new(sizeof(CounterGroup));
    array_set_clear_func(groups, close_group);
    g_autoptr(GHashTable) turns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int first_cpu = (int)procfs_stat(target->pid, STAT_LAST_CPU, sched_getcpu());
    Opening opening = {list, target, target->pid, cpu_socket(first_cpu), groups, turns};
    g_autoptr(GString) without_kernel = g_string_new(NULL);
    for (guint i = 0; i < list->events->len; i++) {
        const EventSpec *event = list->events->pdata[i];
        opening.omits_kernel = FALSE;
        if (!open_event(&opening, i, error)) {
            g_prefix_error(error, "cannot count %s: ", event->name);
            return NULL;
        }
        if (opening.omits_kernel && !event_is_clock(event))
            g_string_append_printf(without_kernel, "%s%s", without_kernel->len ? ", " : "",
                                   event->name);
    }
    if (without_kernel->len)
        recording_note(recording, SEVERITY_WARNING,
                       "counting %s in user mode only; the kernel's share needs "
                       "kernel.perf_event_paranoid=1",
                       without_kernel->str);
    g_autofree char *turn_taking = schedule_explain(&list->schedule);
    if (turn_taking)
        recording_note(recording, SEVERITY_INFO, "%s", turn_taking);
    return g_steal_pointer(&groups);
}

void counter_groups_enable(Array *groups, gboolean is_running)
{
    for (guint i = 0; i < groups->len; i++) {
        const CounterGroup *group = &array_index(groups, CounterGroup, i);
        if (group->socket != NO_SOCKET || is_running)
            ioctl(group->counters[0].fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

static guint64 advance(guint64 *total, guint64 now)
{
    guint64 step = now > *total ? now - *total : 0;
    *total += step;
    return step;
}

void counter_group_read(CounterGroup *group)
{
    struct {
        guint64 size, enabled, running, totals[GROUP_SIZE];
    } reading;
    if (read(group->counters[0].fd, &reading, sizeof reading) !=
        (ssize_t)(sizeof reading - (GROUP_SIZE - group->size) * sizeof(guint64)))
        memset(&reading, 0, sizeof reading);
    group->enabled = advance(&group->total_enabled, reading.enabled);
    group->running = advance(&group->total_running, reading.running);
    for (guint i = 0; i < group->size; i++) {
        Counter *counter = &group->counters[i];
        counter->count = advance(&counter->total, reading.totals[i]);
        if (group->running)
            counter->rate = (double)counter->count / (double)group->running;
    }
}
