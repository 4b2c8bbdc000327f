/* Processes that were running already. weft only watches them, and its signals are its own. */
#include "base/containers/arrays.h"
#include "record/core/procfs.h"
#include "record/core/program/target_type.h"
#include "record/outside/process_tree.h"

#define CHECK_INTERVAL (20 * MILLISECOND)

typedef struct {
    Target *target;
    Recording *recording;
    Signals *signals;
    gint64 next_check;
    gboolean found_none;
} Attached;

static void *create(Target *target, Loop *loop, Signals *signals, GError **error)
{
    g_autoptr(Array) roots = process_tree_roots(loop->recording.options->pids, error);
    if (!roots)
        return NULL;
    g_autoptr(Array) pids = process_tree(roots);
    target->running = process_tree_threads(pids);
    target->pid = (pid_t)array_index(roots, guint32, 0);
    target->command = procfs_command(target->pid);
    return g_memdup2(&(Attached){target, &loop->recording, signals}, sizeof(Attached));
}

static gboolean remains(void *state)
{
    Attached *attached = state;
    gint64 now = clock_now(&attached->recording->clock);
    if (now < attached->next_check)
        return TRUE;
    attached->next_check = now + CHECK_INTERVAL;
    /* The news of an end may have been lost. */
    g_autoptr(Array) pids = tasks_living_pids(attached->recording->tasks);
    foreach(const guint32, pid, pids)
    {
        if (procfs_is_running(*pid)) {
            attached->found_none = FALSE;
            return TRUE;
        }
    }
    /* One may have forked and ended since the last pass, which the next will tell. */
    gboolean is_sure = attached->found_none || !pids->len;
    attached->found_none = TRUE;
    return !is_sure;
}

/* A shell starts a background job with SIGINT ignored, and a script still ends it by that. */
static void take_signals(void *state)
{
    Attached *attached = state;
    for (int number; (number = signals_next(attached->signals, &(gboolean){0}));) {
        if (number == SIGINT || number == SIGTERM || number == SIGQUIT ||
            (number == SIGHUP && !signals_ignored(number)))
            attached->target->stop_time = 0;
    }
}

static int close_target(void *state, gboolean has_report)
{
    g_free(state);
    return has_report ? EXIT_SUCCESS : EXIT_FAILURE;
}

const TargetType attached_target = {
    .create = create,
    .remains = remains,
    .take_signals = take_signals,
    .close = close_target,
};
