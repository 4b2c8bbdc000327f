/* Processes that were running already. weft only watches them, and its signals are its own. */
#include "base/error.h"
#include "record/core/procfs.h"
#include "record/core/program/target_type.h"

typedef struct {
    Target *target;
    Recording *recording;
    Signals *signals;
} Attached;

static void *create(Target *target, Loop *loop, Signals *signals, GError **error)
{
    const GArray *pids = loop->recording.options->pids;
    for (guint i = 0; i < pids->len; i++) {
        guint32 pid = g_array_index(pids, guint32, i);
        if (!procfs_is_running(pid)) {
            (void)fail_with(error, "there is no process %u", pid);
            return NULL;
        }
    }
    target->running = g_array_copy((GArray *)pids);
    target->pid = (pid_t)g_array_index(pids, guint32, 0);
    target->command = procfs_command(target->pid);
    return g_memdup2(&(Attached){target, &loop->recording, signals}, sizeof(Attached));
}

static gboolean remains(void *state)
{
    g_autoptr(GArray) pids = tasks_living_pids(((Attached *)state)->recording->tasks);
    return pids->len > 0;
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
