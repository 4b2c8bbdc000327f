#include "record/recorder.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "base/permissions.h"
#include "record/build/follower.h"
#include "record/core/loop.h"
#include "record/core/procfs.h"
#include "record/core/program/descendants.h"
#include "record/core/program/program.h"
#include "record/core/program/signals.h"
#include "record/sources/sources.h"

/* How long processes that outlive the program are still recorded. */
#define GRACE_FOR_CHILDREN SECOND
/* How long a program may take to obey SIGTERM; schedulers follow it with SIGKILL. */
#define GRACE_AFTER_SIGTERM (5 * SECOND)

enum {
    SMALL_STACK_BYTES = 1 << 20,
    LEAST_ADDRESS_SPACE = 60 << 20,
};

typedef struct {
    const RecordOptions *options;
    Signals signals;
    RunFiles *files;
    Program program;
    Descendants descendants;
    Target target;
    Loop loop;
    Follower *follower;
    gboolean has_processes;
    gint64 stop_time;
} Recorder;

/* Otherwise a file of ours could take the place of a closed stream, and get our messages. */
static void fill_standard_fds(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        ;
    if (fd >= 0)
        close(fd);
}

static rlim_t raise_own_limit(int resource)
{
    struct rlimit limit = {.rlim_max = RLIM_INFINITY};
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max;
}

/* Otherwise each thread reserves 8 MiB for its stack and 64 MiB for a heap of its own. */
static void save_address_space(void)
{
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static gboolean prepare_program(Recorder *recorder, GError **error)
{
    Target *target = &recorder->target;
    target->environment = environment_with(g_get_environ(), recorder->options->variables);
    if (!loop_create_sources(&recorder->loop, all_sources, target, error))
        return FALSE;
    Launch launch = {recorder->options->command, target->environment,
                     target->environment_with_probes, &recorder->signals.original_mask,
                     target->output_fds};
    if (!program_prepare(&recorder->program, &launch, error))
        return FALSE;
    target->pid = recorder->program.pid;
    /* Before any thread runs, whose files could be taken for inherited ones. */
    procfs_close_inherited_fds();
    /* After the fork, so that the program keeps the limits it was given. */
    raise_own_limit(RLIMIT_NOFILE);
    raise_own_limit(RLIMIT_MEMLOCK);
    raise_own_limit(RLIMIT_DATA);
    rlim_t space = raise_own_limit(RLIMIT_AS);
    if (space != RLIM_INFINITY)
        save_address_space();
    return space >= LEAST_ADDRESS_SPACE ||
           fail_with(error,
                     "weft itself needs a 'ulimit -v' of %d MiB; to limit the program alone, run "
                     "'weft profile prlimit --as=%ju PROGRAM'",
                     LEAST_ADDRESS_SPACE >> 20, (uintmax_t)space);
}

/* A disk that has no room for the first records is found before the program runs. */
static gboolean begin_journal(Recorder *recorder, GError **error)
{
    Journal *journal = recorder->loop.recording.journal;
    journal_flush(journal);
    return !journal_failure(journal) ||
           fail_with(error, "cannot write %s: %s; the program was not started",
                     recorder->files->journal_path, g_strerror(journal_failure(journal)));
}

static gboolean release_program(Recorder *recorder, GError **error)
{
    const Target *target = &recorder->target;
    descendants_init(&recorder->descendants, target->pid, target->marker);
    return program_release(&recorder->program, target->gets_probes, error);
}

/* Everything that forks comes before the first thread. */
static gboolean start(Recorder *recorder, GError **error)
{
    const RecordOptions *options = recorder->options;
    Loop *loop = &recorder->loop;
    clock_init(&loop->recording.clock, clock_counter_is_reliable());
    if (!signals_init(&recorder->signals, error) ||
        !(recorder->files = run_files_create(options->output, options->overwrite, error)))
        return FALSE;
    if (options->capture_output || options->command_lines == COMMAND_LINES_FULL)
        permissions_keep_to_owner();
    loop->recording.journal = journal_new(recorder->files->journal_fd);
    loop->recording.rows = rows_new(loop->recording.journal);
    if (!prepare_program(recorder, error) || !loop_start(loop, &recorder->target, error) ||
        !begin_journal(recorder, error) || !release_program(recorder, error)) {
        run_files_remove_journal(recorder->files);
        return FALSE;
    }
    close(STDIN_FILENO);
    if (!options->print_stats)
        close(STDOUT_FILENO);
    fill_standard_fds();
    recorder->follower = follower_new(recorder->files);
    follower_start(recorder->follower, loop->recording.journal);
    return TRUE;
}

static void stop_within(Recorder *recorder, gint64 grace)
{
    gint64 now = clock_now(&recorder->loop.recording.clock);
    recorder->stop_time = MIN(recorder->stop_time, now + grace);
}

static void reap_children(Recorder *recorder)
{
    Program *program = &recorder->program;
    for (pid_t child; (child = program_ended_child());) {
        if (child == program->pid)
            loop_process_ended(&recorder->loop, child);
        program_reap(program, child);
    }
}

/* After a pass, so that every fork up to the program's end is known. */
static void look_for_descendants(Recorder *recorder)
{
    const Loop *loop = &recorder->loop;
    if (!recorder->program.exited || !recorder->has_processes)
        return;
    g_autoptr(GArray) known = tasks_living_pids(loop->recording.tasks);
    /* Perf events tell of every fork. Without them, a child may not have been heard from yet. */
    recorder->has_processes = (known->len || !loop->recording.kernel_reports_tasks) &&
                              descendants_remain(&recorder->descendants, known);
    if (recorder->has_processes && !recorder->options->wait_for_all)
        stop_within(recorder, GRACE_FOR_CHILDREN);
}

static gboolean goes_on(Recorder *recorder)
{
    Loop *loop = &recorder->loop;
    gint64 now = loop_pass(loop);
    look_for_descendants(recorder);
    return now < recorder->stop_time && !loop->recording.window.finished &&
           (recorder->has_processes || loop_expects_more(loop));
}

static void handle_signals(Recorder *recorder)
{
    const Program *program = &recorder->program;
    gboolean reached_group;
    for (int number; (number = signals_next(&recorder->signals, &reached_group));) {
        if (number == SIGCHLD) {
            reap_children(recorder);
            program_follow_stop(program);
            continue;
        }
        if (!program->exited && !(reached_group && getpgid(program->pid) == getpgrp()))
            kill(program->pid, number);
        gboolean asks_to_end =
            number == SIGTERM || number == SIGHUP || (number == SIGINT && program->exited);
        if (asks_to_end && !signals_ignored(number))
            stop_within(recorder, program->exited ? 0 : GRACE_AFTER_SIGTERM);
    }
}

static void record(Recorder *recorder)
{
    Loop *loop = &recorder->loop;
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    struct pollfd signals = {recorder->signals.fd, POLLIN};
    g_array_append_val(waits, signals);
    loop_add_fds(loop, waits);
    struct pollfd *fds = (struct pollfd *)waits->data;

    while (goes_on(recorder)) {
        gint64 now = clock_now(&loop->recording.clock);
        gint64 wait = MAX(loop_deadline(loop), now) - now;
        ppoll(fds, waits->len, &(struct timespec){wait / SECOND, wait % SECOND}, NULL);
        for (guint i = 0; i < waits->len; i++) {
            if (fds[i].revents & (POLLHUP | POLLNVAL))
                fds[i].fd = -1;
        }
        if (fds[0].revents)
            handle_signals(recorder);
    }
    if (!recorder->has_processes || loop->recording.window.finished)
        return;
    if (recorder->program.exited)
        recording_note(&loop->recording, SEVERITY_WARNING,
                       "processes that the program left running were not recorded to their end; "
                       "--wait all does that");
    else
        recording_note(&loop->recording, SEVERITY_WARNING,
                       "the recording ends here, though the program has not obeyed the signal yet");
}

static gboolean write_report(Recorder *recorder, GError **error)
{
    Journal *journal = recorder->loop.recording.journal;
    if (journal_failure(journal))
        message("cannot write %s: %s", recorder->files->journal_path,
                g_strerror(journal_failure(journal)));
    return follower_finish(recorder->follower, journal_written(journal), journal_unwritten(journal),
                           error);
}

static int run(Recorder *recorder, char **report_path, GError **error)
{
    Program *program = &recorder->program;
    record(recorder);
    g_autofree char *exit_status = g_strdup_printf("%d", program->status);
    if (program->exited)
        journal_setting(recorder->loop.recording.journal, "WEFT_EXIT_STATUS", exit_status);
    loop_finish(&recorder->loop);

    reap_children(recorder);
    int kill_signal =
        recorder->loop.recording.window.wants_kill ? recorder->options->kill_signal : 0;
    gboolean killed = kill_signal && !program->exited;
    if (kill_signal) {
        g_autoptr(GArray) known = tasks_living_pids(recorder->loop.recording.tasks);
        if (!program->exited)
            g_array_append_val(known, program->pid);
        descendants_signal(&recorder->descendants, known, kill_signal);
    }
    if (write_report(recorder, error)) {
        *report_path = g_strdup(recorder->files->report->path);
        message("wrote %s", *report_path);
    }
    while (!program->exited) {
        poll(&(struct pollfd){recorder->signals.fd, POLLIN}, 1, -1);
        handle_signals(recorder);
    }
    int status = killed ? EXIT_SUCCESS : program->status;
    return status || *report_path ? status : EXIT_FAILURE;
}

int record_program(const RecordOptions *options, char **report_path, GError **error)
{
    Recorder recorder = {
        .options = options,
        .program.status = EXIT_FAILURE,
        .loop.recording.options = options,
        .has_processes = TRUE,
        .stop_time = G_MAXINT64,
    };
    fill_standard_fds();
    int status =
        start(&recorder, error) ? run(&recorder, report_path, error) : recorder.program.status;
    descendants_deinit(&recorder.descendants);
    g_strfreev(recorder.target.environment);
    g_strfreev(recorder.target.environment_with_probes);
    g_free(recorder.target.marker);
    program_deinit(&recorder.program);
    follower_free(recorder.follower);
    loop_deinit(&recorder.loop);
    run_files_free(recorder.files);
    signals_deinit(&recorder.signals);
    return status && recorder.program.killed_by == SIGINT ? -SIGINT : status;
}
