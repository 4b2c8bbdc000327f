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
#include "record/core/procfs.h"
#include "record/core/program/target_type.h"
#include "record/sources/sources.h"

enum {
    SMALL_STACK_BYTES = 1 << 20,
    LEAST_ADDRESS_SPACE = 60 << 20,
};

typedef struct {
    const RecordOptions *options;
    Signals signals;
    RunFiles *files;
    const TargetType *type;
    void *state; /* of that type */
    Target target;
    Loop loop;
    Follower *follower;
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

static gboolean prepare_target(Recorder *recorder, GError **error)
{
    Target *target = &recorder->target;
    if (!loop_create_sources(&recorder->loop, all_sources, target, error) ||
        (recorder->type->prepare && !recorder->type->prepare(recorder->state, error)))
        return FALSE;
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
           fail_with(error, "cannot write %s: %s%s", recorder->files->journal_path,
                     g_strerror(journal_failure(journal)),
                     recorder->target.running ? "" : "; the program was not started");
}

/* Everything that forks comes before the first thread. */
static gboolean start(Recorder *recorder, GError **error)
{
    const RecordOptions *options = recorder->options;
    Loop *loop = &recorder->loop;
    clock_init(&loop->recording.clock, clock_counter_is_reliable());
    const TargetType *type = recorder->type;
    if (!signals_init(&recorder->signals, error) ||
        !(recorder->state = type->create(&recorder->target, loop, &recorder->signals, error)) ||
        !(recorder->files = run_files_create(options->output, options->overwrite, error)))
        return FALSE;
    if (options->capture_output || options->command_lines == COMMAND_LINES_FULL)
        permissions_keep_to_owner();
    loop->recording.journal = journal_new(recorder->files->journal_fd);
    loop->recording.rows = rows_new(loop->recording.journal);
    if (!prepare_target(recorder, error) || !loop_start(loop, &recorder->target, error) ||
        !begin_journal(recorder, error) ||
        (type->release && !type->release(recorder->state, error))) {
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

static gboolean goes_on(Recorder *recorder)
{
    Loop *loop = &recorder->loop;
    gint64 now = loop_pass(loop);
    gboolean has_processes = recorder->type->remains(recorder->state);
    return now < recorder->target.stop_time && !loop->recording.window.finished &&
           (has_processes || loop_expects_more(loop));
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
            recorder->type->take_signals(recorder->state);
    }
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

static void run(Recorder *recorder, char **report_path, GError **error)
{
    const TargetType *type = recorder->type;
    record(recorder);
    if (type->before_end)
        type->before_end(recorder->state);
    loop_finish(&recorder->loop);
    if (type->after_end)
        type->after_end(recorder->state);
    if (write_report(recorder, error)) {
        *report_path = g_strdup(recorder->files->report->path);
        message("wrote %s", *report_path);
    }
}

static void target_deinit(Target *target)
{
    g_strfreev(target->command);
    g_clear_pointer(&target->running, g_array_unref);
    g_strfreev(target->environment);
    g_strfreev(target->environment_with_probes);
    g_free(target->marker);
}

int record_program(const RecordOptions *options, char **report_path, GError **error)
{
    Recorder recorder = {
        .options = options,
        .type = options->pids ? &attached_target : &launched_target,
        .target.stop_time = G_MAXINT64,
        .loop.recording.options = options,
    };
    fill_standard_fds();
    if (start(&recorder, error))
        run(&recorder, report_path, error);
    int status =
        recorder.state ? recorder.type->close(recorder.state, *report_path != NULL) : EXIT_FAILURE;
    follower_free(recorder.follower);
    loop_deinit(&recorder.loop);
    target_deinit(&recorder.target);
    run_files_free(recorder.files);
    signals_deinit(&recorder.signals);
    return status;
}
