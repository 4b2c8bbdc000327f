#include "record/control/reporter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "record/build/follower.h"
#include "record/cut/cut.h"
#include "report/read/lookup.h"

#define SHORTEST_TRIM_INTERVAL (SECOND / 2)
#define SHORTEST_SEGMENT SECOND

enum {
    /* The journal is trimmed when it holds this part more than --keep-last asks for. */
    PARTS_OF_KEEP_LAST = 4,
    /* Trimming waits so many times as long as it took, where events come faster than that allows.
     */
    TRIM_PAUSES = 4,
    IDLE_SLACK_BYTES = 256 << 10,
};

typedef struct Job Job;
struct Job {
    void (*work)(Job *job);
    void (*conclude)(Reporter *reporter, Job *job); /* back on the loop's thread; may be NULL */
    GThread *thread;
    _Atomic gboolean is_done;
    gint64 cpu_time;

    CutRequest cut;
    GBytes *unwritten;
    gint64 end;
    RunFiles *files; /* of the report to make */
    Follower *follower;
    SlowRange *cause;
    Audience audience;
    Outcome outcome;

    /* Where the journal is to go on. */
    OutputFile *next_journal;
    int next_fd;
    guint64 next_size; /* 0 if it could not be written */
};

struct Reporter {
    Loop *loop;
    Recording *recording;
    const SessionOptions *options;
    RunFiles *files; /* NULL while nothing is being recorded */
    Follower *follower;
    int idle_fd;
    Job *job;

    gboolean may_overwrite;
    mode_t umask;      /* of the command that began the recording */
    gboolean is_whole; /* the journal has everything that a later report may refer to */
    gboolean has_told_of_failure;
    gint64 kept_from, next_trim, next_segment;
    guint64 idle_size; /* after the last cut */
    guint snapshot_number;
};

void outcome_clear(Outcome *outcome)
{
    g_free(outcome->report_path);
    g_clear_pointer(&outcome->notes, g_ptr_array_unref);
    g_clear_error(&outcome->error);
}

static int memory_file(void)
{
    return memfd_create("weft-journal", MFD_CLOEXEC);
}

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int journal_fd(const Reporter *reporter)
{
    return reporter->files ? reporter->files->journal_fd : reporter->idle_fd;
}

const char *reporter_journal_name(const Reporter *reporter)
{
    return reporter->files ? reporter->files->journal_path : "the session's journal";
}

const char *reporter_path(const Reporter *reporter)
{
    return reporter->files ? reporter->files->report->path : NULL;
}

gboolean reporter_is_busy(const Reporter *reporter)
{
    return reporter->job != NULL;
}

Reporter *reporter_new(Loop *loop, GError **error)
{
    const RecordOptions *options = loop->recording.options;
    Reporter reporter = {loop,
                         &loop->recording,
                         &options->session,
                         .idle_fd = -1,
                         .may_overwrite = options->overwrite,
                         .is_whole = TRUE};
    if (options->window.waits_for_start)
        reporter.idle_fd = memory_file();
    else if (!(reporter.files = run_files_create(options->output, options->overwrite, error)))
        return NULL;
    loop->recording.journal = journal_new(journal_fd(&reporter));
    return g_memdup2(&reporter, sizeof reporter);
}

void reporter_abandon(Reporter *reporter)
{
    if (reporter->files)
        run_files_remove_journal(reporter->files);
}

void reporter_begin(Reporter *reporter)
{
    if (!reporter->files || reporter->options->keep_last_ns)
        return;
    reporter->follower = follower_new(reporter->files);
    follower_start(reporter->follower, reporter->recording->journal);
}

/* Jobs, which touch nothing but their Job */

/* Returns the size of the copy, or 0 with errno set. */
static guint64 cut_into(int fd, const CutRequest *request)
{
    g_autoptr(Journal) copy = journal_new(fd);
    journal_cut(request, copy);
    errno = journal_failure(copy);
    return errno ? 0 : journal_written(copy);
}

static void build_report(Job *job, guint64 size, Cursor unwritten)
{
    Outcome *outcome = &job->outcome;
    job->follower = job->follower ?: follower_new(job->files);
    if (!follower_finish(job->follower, size, unwritten, outcome->notes, &outcome->error))
        return;
    outcome->report_path = g_strdup(job->files->report->path);
    for (guint i = 0; i < outcome->notes->len; i++)
        message("%s", (const char *)outcome->notes->pdata[i]);
    message("wrote %s", outcome->report_path);
}

static void tell_outcome(const Job *job)
{
    if (job->outcome.error)
        message("%s", job->outcome.error->message);
    if (job->audience.tell)
        job->audience.tell(job->audience.data, &job->outcome);
}

static void set_number(Journal *journal, const char *name, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%jd", (intmax_t)number);
    journal_setting(journal, name, text);
}

static void describe_cause(Journal *journal, const SlowRange *range, gint64 origin, gint64 end)
{
    journal_setting(journal, TRIGGER_KEY, range->rule->text);
    journal_setting(journal, TRIGGER_KEY "_RANGE", range->name);
    set_number(journal, TRIGGER_KEY "_THREAD", GLOBAL_ID_THIS_HOST | range->thread);
    set_number(journal, TRIGGER_KEY "_START", MAX(range->start - origin, 0));
    if (range->end <= end)
        set_number(journal, TRIGGER_KEY "_END", range->end - origin);
}

static void make_snapshot(Job *job)
{
    g_autoptr(Journal) copy = journal_new(job->files->journal_fd);
    journal_cut(&job->cut, copy);
    if (job->cause)
        describe_cause(copy, job->cause, job->cut.from, job->end);
    JOURNAL_ADD(copy, End, job->end);
    journal_flush(copy);
    build_report(job, journal_written(copy), journal_unwritten(copy));
    tell_outcome(job);
}

/* Where there is no room to trim it, the report holds a little more than was asked for. */
static void make_last_report(Job *job)
{
    g_autoptr(OutputFile) next = job->cut.from ? run_files_next_journal(job->files, NULL) : NULL;
    guint64 size = next ? cut_into(next->fd, &job->cut) : 0;
    if (size)
        run_files_replace_journal(job->files, next, duplicate(next->fd), NULL);
    build_report(job, size ?: job->cut.size, size ? (Cursor){0} : job->cut.unwritten);
}

static void trim(Job *job)
{
    job->next_size = cut_into(job->next_fd, &job->cut);
    if (!job->next_size)
        set_errno_error(&job->outcome.error, "cannot write a shorter journal");
    /* Otherwise ext4 does this in the rename, which the loop's thread would wait for. */
    sync_file_range(job->next_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static void go_idle(Job *job)
{
    job->cut.from = CUT_EVERYTHING;
    job->cut.goes_on = TRUE;
    job->next_size = cut_into(job->next_fd, &job->cut);
}

static void stop(Job *job)
{
    /* Making the report may close the journal's own descriptor. */
    job->cut.fd = duplicate(job->cut.fd);
    make_last_report(job);
    tell_outcome(job);
    go_idle(job);
    close(job->cut.fd);
}

static void cancel(Job *job)
{
    run_files_remove_journal(job->files);
    tell_outcome(job);
    g_clear_pointer(&job->follower, follower_free);
    go_idle(job);
}

static gpointer run_job(gpointer data)
{
    Job *job = data;
    gint64 start = thread_cpu_time();
    job->work(job);
    job->cpu_time = thread_cpu_time() - start;
    job->is_done = TRUE;
    return NULL;
}

static void job_free(Job *job)
{
    follower_free(job->follower);
    run_files_free(job->files);
    output_file_free(job->next_journal);
    if (job->next_fd >= 0)
        close(job->next_fd);
    g_clear_pointer(&job->unwritten, g_bytes_unref);
    slow_range_free(job->cause);
    outcome_clear(&job->outcome);
    g_free(job);
}

/* The loop's side of them */

static Job *job_new(const Reporter *reporter, void (*work)(Job *job), gint64 from)
{
    Job *job = g_new0(Job, 1);
    job->work = work;
    job->cut = (CutRequest){journal_fd(reporter), journal_written(reporter->recording->journal),
                            .from = from};
    job->outcome.notes = g_ptr_array_new_with_free_func(g_free);
    job->next_fd = -1;
    return job;
}

static void begin_job(Reporter *reporter, Job *job)
{
    reporter->job = job;
    if (!(job->thread = g_thread_try_new("report", run_job, job, NULL)))
        run_job(job);
}

static void finish_job(Reporter *reporter)
{
    Job *job = g_steal_pointer(&reporter->job);
    if (!job)
        return;
    if (job->thread)
        g_thread_join(job->thread);
    if (job->conclude)
        job->conclude(reporter, job);
    job_free(job);
}

static void move_to_memory(Reporter *reporter, Job *job)
{
    Journal *journal = reporter->recording->journal;
    reporter->idle_size = job->next_size ?: job->cut.size;
    if (!job->next_size && job->work == trim)
        return;
    reporter->is_whole &= job->next_size != 0;
    if (!journal_move(journal, job->next_fd, job->next_size, job->cut.size))
        return;
    int old_fd = reporter->idle_fd;
    reporter->idle_fd = job->next_fd;
    job->next_fd = old_fd;
}

static void tell_of_failure(Reporter *reporter, const GError *error)
{
    if (!reporter->has_told_of_failure)
        recording_note(reporter->recording, SEVERITY_WARNING,
                       "the journal may grow beyond --keep-last: %s", error->message);
    reporter->has_told_of_failure = TRUE;
}

static void move_to_next_journal(Reporter *reporter, Job *job)
{
    Recording *recording = reporter->recording;
    GError **error = &job->outcome.error;
    reporter->next_trim = clock_now(&recording->clock) + TRIM_PAUSES * job->cpu_time;
    if (job->next_size &&
        (journal_move(recording->journal, job->next_fd, job->next_size, job->cut.size) ||
         fail_errno(error, "cannot write a shorter journal")))
        run_files_replace_journal(reporter->files, job->next_journal, g_steal_fd(&job->next_fd),
                                  error);
    if (*error)
        tell_of_failure(reporter, *error);
}

/* Where a report that ends at `end` begins. A slow range comes with what led up to it. */
static gint64 first_kept_time(const Reporter *reporter, gint64 end, gint64 slow_start)
{
    gint64 keep = reporter->options->keep_last_ns;
    const Stretch *first = window_first_stretch(&reporter->recording->window);
    gint64 from = keep ? MIN(end - keep, slow_start - keep / PARTS_OF_KEEP_LAST) : 0;
    return MAX(MAX(from, reporter->kept_from), first ? first->open : 0);
}

static void trim_if_due(Reporter *reporter, gint64 now)
{
    const Triggers *triggers = reporter->recording->triggers;
    gint64 keep = reporter->options->keep_last_ns;
    if (now >= reporter->next_segment) {
        recording_begin_segment(reporter->recording, now);
        reporter->next_segment = now + MAX(keep / 2, SHORTEST_SEGMENT);
    }
    gint64 interval = MAX(keep / PARTS_OF_KEEP_LAST, SHORTEST_TRIM_INTERVAL);
    if (now < reporter->next_trim || now - keep < reporter->kept_from + interval)
        return;
    /* Between capture ranges, the last seconds that were recorded are kept. */
    const Stretch *last = window_stretch_during(&reporter->recording->window, 0, now);
    gint64 from = first_kept_time(reporter, last ? MIN(last->close, now) : 0,
                                  triggers ? triggers_earliest_start(triggers) : G_MAXINT64);
    if (from < reporter->kept_from + interval)
        return;
    reporter->kept_from = from;
    g_autoptr(GError) error = NULL;
    OutputFile *next = run_files_next_journal(reporter->files, &error);
    if (!next) {
        tell_of_failure(reporter, error);
        return;
    }
    Job *job = job_new(reporter, trim, from);
    job->cut.goes_on = TRUE;
    job->next_journal = next;
    job->next_fd = duplicate(next->fd);
    job->conclude = move_to_next_journal;
    begin_job(reporter, job);
}

/* Threads and processes come and go also while nothing is being recorded. */
static void trim_idle_journal_if_due(Reporter *reporter)
{
    if (journal_written(reporter->recording->journal) < 2 * reporter->idle_size + IDLE_SLACK_BYTES)
        return;
    Job *job = job_new(reporter, trim, CUT_EVERYTHING);
    job->cut.goes_on = TRUE;
    job->next_fd = memory_file();
    job->conclude = move_to_memory;
    begin_job(reporter, job);
}

static gboolean check_journal(const Reporter *reporter, GError **error)
{
    int failure = journal_failure(reporter->recording->journal);
    return !failure || fail_with(error, "cannot write %s: %s", reporter_journal_name(reporter),
                                 g_strerror(failure));
}

static RunFiles *claim_files(const Reporter *reporter, Destination to, GError **error)
{
    const char *own = reporter_path(reporter);
    g_autofree char *absolute = own ? g_canonicalize_filename(own, NULL) : NULL;
    g_autofree char *wanted = g_canonicalize_filename(to.path, NULL);
    if (g_strcmp0(absolute, wanted) == 0) {
        (void)fail_with(error, "%s is for the recording itself; give the snapshot another name",
                        to.path);
        return NULL;
    }
    RunFiles *files = run_files_create_at(to.path, to.overwrite, error);
    if (files)
        files->report->usual_mode &= ~to.umask;
    return files;
}

/* `end` is 0 if the journal has yet to catch up. It takes `cause`. */
static void begin_snapshot(Reporter *reporter, Destination to, SlowRange *cause, gint64 end,
                           Audience audience)
{
    Job *job = job_new(reporter, make_snapshot, 0);
    job->cause = cause;
    job->audience = audience;
    job->end = end ?: loop_catch_up(reporter->loop);
    job->cut.size = journal_written(reporter->recording->journal);
    job->cut.from = first_kept_time(reporter, job->end, cause ? cause->start : G_MAXINT64);
    if (!cause && reporter->recording->triggers)
        triggers_note_unmatched(reporter->recording->triggers, job->outcome.notes);
    if (check_journal(reporter, &job->outcome.error) &&
        (job->files = claim_files(reporter, to, &job->outcome.error))) {
        begin_job(reporter, job);
        return;
    }
    if (audience.tell)
        audience.tell(audience.data, &job->outcome);
    else
        tell_outcome(job);
    job_free(job);
}

void reporter_snapshot(Reporter *reporter, Destination to, Audience audience)
{
    begin_snapshot(reporter, to, NULL, 0, audience);
}

static char *next_snapshot_path(Reporter *reporter)
{
    g_autofree char *stem = report_stem(reporter_path(reporter));
    for (;;) {
        char *path = g_strdup_printf("%s.%u" REPORT_SUFFIX, stem, ++reporter->snapshot_number);
        if (reporter->may_overwrite || access(path, F_OK) != 0)
            return path;
        g_free(path);
    }
}

static void snapshot_if_triggered(Reporter *reporter, gint64 now, gint64 end)
{
    Triggers *triggers = reporter->recording->triggers;
    SlowRange *range = triggers ? triggers_take(triggers, now) : NULL;
    if (!range)
        return;
    gint64 length = MIN(range->end, clock_now(&reporter->recording->clock)) - range->start;
    message(range->end == G_MAXINT64 ? "'%s' is still open after %.0f ms; taking a snapshot"
                                     : "'%s' took %.1f ms; taking a snapshot",
            range->name, (double)length / MILLISECOND);
    g_autofree char *path = next_snapshot_path(reporter);
    Destination to = {path, reporter->may_overwrite, reporter->umask};
    begin_snapshot(reporter, to, range, end, (Audience){0});
}

void reporter_tend(Reporter *reporter, gint64 now)
{
    if (reporter->recording->triggers && reporter->files)
        triggers_end_pass(reporter->recording->triggers, now);
    if (reporter->job && reporter->job->is_done)
        finish_job(reporter);
    if (!reporter->job && !reporter->files)
        trim_idle_journal_if_due(reporter);
    if (!reporter->job && reporter->files)
        snapshot_if_triggered(reporter, now, 0);
    if (!reporter->job && reporter->files && reporter->options->keep_last_ns)
        trim_if_due(reporter, now);
}

gboolean reporter_start(Reporter *reporter, Destination to, GError **error)
{
    Recording *recording = reporter->recording;
    if (!reporter->is_whole || journal_failure(recording->journal))
        return fail_with(
            error,
            "this session cannot record again, because a part of its journal could not be written");
    g_autoptr(RunFiles) files = claim_files(reporter, to, error);
    if (!files)
        return FALSE;
    if (recording->triggers)
        triggers_reset(recording->triggers);
    gint64 open = loop_open_window(reporter->loop);
    CutRequest cut = {reporter->idle_fd, journal_written(recording->journal), .from = open,
                      .goes_on = TRUE};
    guint64 size = cut_into(files->journal_fd, &cut);
    if (!size || !journal_move(recording->journal, files->journal_fd, size, cut.size)) {
        set_errno_error(error, "cannot write %s", files->journal_path);
        run_files_remove_journal(files);
        loop_close_window(reporter->loop);
        return FALSE;
    }
    close(reporter->idle_fd);
    reporter->idle_fd = -1;
    reporter->files = g_steal_pointer(&files);
    reporter->may_overwrite = to.overwrite;
    reporter->umask = to.umask;
    reporter->kept_from = open;
    reporter->snapshot_number = 0;
    reporter_begin(reporter);
    return TRUE;
}

/* The journal is complete up to `end`. The job gets the files, and all that has not reached them.
 */
static Job *last_job(Reporter *reporter, void (*work)(Job *job), gint64 end)
{
    Recording *recording = reporter->recording;
    gint64 keep = reporter->options->keep_last_ns;
    Job *job =
        job_new(reporter, work, keep && end > keep ? MAX(end - keep, reporter->kept_from) : 0);
    g_autoptr(GError) failure = NULL;
    if (!check_journal(reporter, &failure))
        message("%s", failure->message);
    if (recording->triggers)
        triggers_note_unmatched(recording->triggers, job->outcome.notes);
    guint64 passed_over = recording->triggers ? triggers_reset(recording->triggers) : 0;
    if (passed_over)
        g_ptr_array_add(job->outcome.notes,
                        g_strdup_printf("%ju more slow range%s had no snapshot of %s own: the caps "
                                        "are one a second, and %ju in all (--snapshot-limit)",
                                        (uintmax_t)passed_over, passed_over == 1 ? "" : "s",
                                        passed_over == 1 ? "its" : "their",
                                        (uintmax_t)reporter->options->snapshot_limit));
    job->unwritten = journal_leave_file(recording->journal, &reporter->is_whole);
    job->cut.unwritten =
        cursor_over(g_bytes_get_data(job->unwritten, NULL), g_bytes_get_size(job->unwritten));
    job->files = g_steal_pointer(&reporter->files);
    job->follower = g_steal_pointer(&reporter->follower);
    return job;
}

static void end_recording(Reporter *reporter, void (*work)(Job *job), Audience audience)
{
    Job *job = last_job(reporter, work, loop_close_window(reporter->loop));
    job->audience = audience;
    job->next_fd = memory_file();
    job->conclude = move_to_memory;
    begin_job(reporter, job);
}

void reporter_stop(Reporter *reporter, Audience audience)
{
    end_recording(reporter, stop, audience);
}

void reporter_cancel(Reporter *reporter, Audience audience)
{
    end_recording(reporter, cancel, audience);
}

Outcome reporter_finish(Reporter *reporter, gint64 end)
{
    finish_job(reporter);
    if (!reporter->files)
        return (Outcome){0};
    snapshot_if_triggered(reporter, G_MAXINT64, end);
    finish_job(reporter);
    Job *job = last_job(reporter, make_last_report, end);
    make_last_report(job);
    Outcome outcome = job->outcome;
    job->outcome = (Outcome){0};
    job_free(job);
    return outcome;
}

void reporter_free(Reporter *reporter)
{
    if (!reporter)
        return;
    follower_free(reporter->follower);
    run_files_free(reporter->files);
    if (reporter->idle_fd >= 0)
        close(reporter->idle_fd);
    g_free(reporter);
}
