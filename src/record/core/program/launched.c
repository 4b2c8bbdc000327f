/* A program that weft launches: it gets weft's signals, and weft exits as it does. */
#include <unistd.h>

#include "record/core/program/descendants.h"
#include "record/core/program/program.h"
#include "record/core/program/target_type.h"

/* How long processes that outlive the program are still recorded. */
#define GRACE_FOR_CHILDREN SECOND
/* How long a program may take to obey SIGTERM; schedulers follow it with SIGKILL. */
#define GRACE_AFTER_SIGTERM (5 * SECOND)

typedef struct {
    Target *target;
    Loop *loop;
    Signals *signals;
    Program program;
    Descendants descendants;
    gboolean is_released, has_processes, was_killed;
} Launched;

static void *create(Target *target, Loop *loop, Signals *signals, GError **error)
{
    if (!signals_add_witness(signals, error))
        return NULL;
    const RecordOptions *options = loop->recording.options;
    target->command = g_strdupv(options->command);
    target->environment = environment_with(g_get_environ(), options->variables);
    Launched launched = {target, loop, signals, .program.status = EXIT_FAILURE,
                         .has_processes = TRUE};
    return g_memdup2(&launched, sizeof launched);
}

static gboolean prepare(void *state, GError **error)
{
    Launched *launched = state;
    Target *target = launched->target;
    Launch launch = {target->command, target->environment, target->environment_with_probes,
                     &launched->signals->original_mask, target->output_fds};
    if (!program_prepare(&launched->program, &launch, error))
        return FALSE;
    target->pid = launched->program.pid;
    return TRUE;
}

static gboolean release(void *state, GError **error)
{
    Launched *launched = state;
    const Target *target = launched->target;
    descendants_init(&launched->descendants, target->pid, target->marker);
    launched->is_released = program_release(&launched->program, target->gets_probes, error);
    return launched->is_released;
}

static void stop_within(Launched *launched, gint64 grace)
{
    Target *target = launched->target;
    target->stop_time = MIN(target->stop_time, clock_now(&launched->loop->recording.clock) + grace);
}

static void reap_children(Launched *launched)
{
    Program *program = &launched->program;
    for (pid_t child; (child = program_ended_child());) {
        if (child == program->pid)
            loop_process_ended(launched->loop, child);
        program_reap(program, child);
    }
}

/* It comes after a pass, so every fork up to the program's end is known. */
static gboolean remains(void *state)
{
    Launched *launched = state;
    const Recording *recording = &launched->loop->recording;
    if (!launched->program.exited || !launched->has_processes)
        return launched->has_processes;
    g_autoptr(Array) known = tasks_living_pids(recording->tasks);
    /* Perf events tell of every fork. Without them, a child may not have been heard from yet. */
    launched->has_processes = (known->len || !recording->kernel_reports_tasks) &&
                              descendants_remain(&launched->descendants, known);
    if (launched->has_processes && !recording->options->wait_for_all)
        stop_within(launched, GRACE_FOR_CHILDREN);
    return launched->has_processes;
}

static void take_signals(void *state)
{
    Launched *launched = state;
    const Program *program = &launched->program;
    gboolean reached_group;
    for (int number; (number = signals_next(launched->signals, &reached_group));) {
        if (number == SIGCHLD) {
            reap_children(launched);
            program_follow_stop(program);
            continue;
        }
        if (!program->exited && !(reached_group && getpgid(program->pid) == getpgrp()))
            kill(program->pid, number);
        gboolean asks_to_end =
            number == SIGTERM || number == SIGHUP || (number == SIGINT && program->exited);
        if (asks_to_end && !signals_ignored(number))
            stop_within(launched, program->exited ? 0 : GRACE_AFTER_SIGTERM);
    }
}

static void before_end(void *state)
{
    const Launched *launched = state;
    const Program *program = &launched->program;
    Recording *recording = &launched->loop->recording;
    if (launched->has_processes && !recording->window.finished)
        recording_note(
            recording, SEVERITY_WARNING,
            program->exited
                ? "processes that the program left running were not recorded to their end; "
                  "--wait all does that"
                : "the recording ends here, though the program has not obeyed the signal yet");
    g_autofree char *exit_status = g_strdup_printf("%d", program->status);
    if (program->exited)
        journal_setting(recording->journal, "WEFT_EXIT_STATUS", exit_status);
}

static void after_end(void *state)
{
    Launched *launched = state;
    const Program *program = &launched->program;
    const Recording *recording = &launched->loop->recording;
    reap_children(launched);
    int kill_signal = recording->window.wants_kill ? recording->kill_signal : 0;
    if (!kill_signal)
        return;
    launched->was_killed = !program->exited;
    g_autoptr(Array) known = tasks_living_pids(recording->tasks);
    if (!program->exited)
        array_add(known, program->pid);
    descendants_signal(&launched->descendants, known, kill_signal);
}

static int close_target(void *state, gboolean has_report)
{
    g_autofree Launched *launched = state;
    Program *program = &launched->program;
    while (launched->is_released && !program->exited) {
        poll(&(struct pollfd){launched->signals->fd, POLLIN}, 1, -1);
        take_signals(launched);
    }
    int status = launched->was_killed ? EXIT_SUCCESS : program->status;
    status = status || has_report ? status : EXIT_FAILURE;
    descendants_deinit(&launched->descendants);
    program_deinit(program);
    return status && program->killed_by == SIGINT ? -SIGINT : status;
}

const TargetType launched_target = {
    create, prepare, release, remains, take_signals, before_end, after_end, close_target,
};
