#include "record/recorder.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/permissions.h"
#include "record/control/controller.h"
#include "record/core/procfs.h"
#include "record/core/program/target_type.h"
#include "record/sources/sources.h"

#define WAIT_WITH_CLIENTS (2 * MILLISECOND)

enum {
    SMALL_STACK_BYTES = 1 << 20,
    LEAST_ADDRESS_SPACE = 60 << 20,
};

typedef struct {
    const RecordOptions *options;
    Signals signals;
    const TargetType *type;
    void *state; /* of that type */
    Target target;
    Loop loop;
    Reporter *reporter;
    Controller *controller; /* NULL unless it is a session */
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

/* After every fork, so that the socket dies with this process. */
static gboolean open_session(Recorder *recorder, GError **error)
{
    const RecordOptions *options = recorder->options;
    gboolean is_needed = options->session.name || options->window.waits_for_start;
    if (!is_needed && !options->session.keep_last_ns)
        return TRUE;
    g_autoptr(GError) refusal = NULL;
    recorder->controller = controller_new(&recorder->loop, recorder->reporter, &recorder->target,
                                          is_needed ? error : &refusal);
    if (refusal)
        recording_note(&recorder->loop.recording, SEVERITY_WARNING,
                       "'weft snapshot' cannot reach this recording: %s", refusal->message);
    return recorder->controller || !is_needed;
}

/* A disk that has no room for the first records is found before the program runs. */
static gboolean begin_journal(Recorder *recorder, GError **error)
{
    Journal *journal = recorder->loop.recording.journal;
    journal_flush(journal);
    return !journal_failure(journal) ||
           fail_with(error, "cannot write %s: %s%s", reporter_journal_name(recorder->reporter),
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
        !(recorder->reporter = reporter_new(loop, error)))
        return FALSE;
    if (options->capture_output || options->command_lines == COMMAND_LINES_FULL)
        permissions_keep_to_owner();
    loop->recording.rows = rows_new(loop->recording.journal);
    if (!prepare_target(recorder, error) || !open_session(recorder, error) ||
        !loop_start(loop, &recorder->target, error) || !begin_journal(recorder, error) ||
        (type->release && !type->release(recorder->state, error))) {
        reporter_abandon(recorder->reporter);
        return FALSE;
    }
    close(STDIN_FILENO);
    if (!options->print_stats)
        close(STDOUT_FILENO);
    fill_standard_fds();
    reporter_begin(recorder->reporter);
    if (recorder->controller)
        controller_announce(recorder->controller);
    return TRUE;
}

static gboolean goes_on(Recorder *recorder)
{
    Loop *loop = &recorder->loop;
    gint64 now = loop_pass(loop);
    reporter_tend(recorder->reporter, now);
    if (recorder->controller)
        controller_serve(recorder->controller, now);
    gboolean has_processes = recorder->type->remains(recorder->state);
    return now < recorder->target.stop_time && !loop->recording.window.finished &&
           (has_processes || loop_expects_more(loop));
}

static void record(Recorder *recorder)
{
    Loop *loop = &recorder->loop;
    g_autoptr(Array) waits = array_new(sizeof(struct pollfd));
    struct pollfd signals = {recorder->signals.fd, POLLIN};
    array_add(waits, signals);
    if (recorder->controller)
        source_add_fd(waits, controller_fd(recorder->controller));
    loop_add_fds(loop, waits);
    struct pollfd *fds = (struct pollfd *)waits->data;

    while (goes_on(recorder)) {
        gint64 now = clock_now(&loop->recording.clock);
        gint64 wait = MAX(loop_deadline(loop), now) - now;
        if (recorder->controller && controller_has_clients(recorder->controller))
            wait = MIN(wait, WAIT_WITH_CLIENTS);
        ppoll(fds, waits->len, &(struct timespec){wait / SECOND, wait % SECOND}, NULL);
        for (guint i = 0; i < waits->len; i++) {
            if (fds[i].revents & (POLLHUP | POLLNVAL))
                fds[i].fd = -1;
        }
        if (fds[0].revents)
            recorder->type->take_signals(recorder->state);
    }
}

static void run(Recorder *recorder, char **report_path, GError **error)
{
    const TargetType *type = recorder->type;
    record(recorder);
    if (type->before_end)
        type->before_end(recorder->state);
    gint64 end = loop_finish(&recorder->loop);
    if (type->after_end)
        type->after_end(recorder->state);
    g_auto(Outcome) outcome = reporter_finish(recorder->reporter, end);
    if (recorder->controller)
        controller_finish(recorder->controller, &outcome);
    *report_path = g_steal_pointer(&outcome.report_path);
    *error = g_steal_pointer(&outcome.error);
}

static void target_deinit(Target *target)
{
    g_strfreev(target->command);
    g_clear_pointer(&target->running, array_unref);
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
    controller_free(recorder.controller);
    int status = recorder.state ? recorder.type->close(recorder.state, !*error) : EXIT_FAILURE;
    reporter_free(recorder.reporter);
    loop_deinit(&recorder.loop);
    target_deinit(&recorder.target);
    signals_deinit(&recorder.signals);
    return status;
}
