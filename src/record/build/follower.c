#include "record/build/follower.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/progress.h"
#include "record/build/builder.h"

enum {
    LOOK_INTERVAL_US = 50000,
    /* For ioprio_set, which glibc has no header for. */
    IOPRIO_OF_THREAD = 1,
    LOWEST_BEST_EFFORT = 2 << 13 | 7,
};

struct Follower {
    RunFiles *files;
    JournalReader reader;
    Builder *builder; /* NULL before the first record, and after a failure */

    Journal *journal;
    GThread *thread;
    _Atomic pid_t tid;
    GAsyncQueue *alarm;
    _Atomic gboolean stopping;
};

Follower *follower_new(RunFiles *files)
{
    Follower *follower = g_new0(Follower, 1);
    follower->files = files;
    follower->alarm = g_async_queue_new();
    return follower;
}

/* Also gives the disk space back, which the journal may need more. */
static void discard_report(Follower *follower)
{
    g_clear_pointer(&follower->builder, builder_free);
    journal_reader_deinit(&follower->reader);
    G_GNUC_UNUSED int ignored = ftruncate(follower->files->report->fd, 0);
}

static gboolean begin_report(Follower *follower, GError **error)
{
    journal_reader_init(&follower->reader, follower->files->journal_fd);
    follower->builder = builder_new(follower->files->report->temporary_path, error);
    if (follower->builder && follower->files->report->must_last)
        report_writer_write_behind(builder_writer(follower->builder));
    return follower->builder != NULL;
}

/* Its writes would be idle too, and on a busy disk the end of the run would wait long for them. */
static void become_idle(void)
{
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    syscall(SYS_ioprio_set, IOPRIO_OF_THREAD, 0, LOWEST_BEST_EFFORT);
}

static gpointer follow(gpointer data)
{
    Follower *follower = data;
    gboolean ok = TRUE;
    /* A run that ends sooner than this is built without ever waiting for an idle CPU. */
    while (ok && !g_async_queue_timeout_pop(follower->alarm, LOOK_INTERVAL_US)) {
        if (!follower->tid) {
            follower->tid = (pid_t)syscall(SYS_gettid);
            become_idle();
            ok = begin_report(follower, NULL);
        }
        JournalRecord record;
        while (ok && !follower->stopping &&
               journal_reader_next(&follower->reader, journal_written(follower->journal), &record))
            ok = builder_add(follower->builder, &record);
    }
    if (!ok)
        discard_report(follower);
    return NULL;
}

void follower_start(Follower *follower, Journal *journal)
{
    follower->journal = journal;
    follower->thread = g_thread_try_new("build", follow, follower, NULL);
}

/* An ordinary user cannot raise the thread's priority again, so the caller takes its work over. */
static void stop_following(Follower *follower)
{
    if (!follower->thread)
        return;
    follower->stopping = TRUE;
    if (follower->tid)
        sched_setscheduler(follower->tid, SCHED_OTHER, &(struct sched_param){0});
    g_async_queue_push(follower->alarm, follower);
    g_thread_join(g_steal_pointer(&follower->thread));
}

void follower_free(Follower *follower)
{
    if (!follower)
        return;
    stop_following(follower);
    builder_free(follower->builder);
    journal_reader_deinit(&follower->reader);
    g_async_queue_unref(follower->alarm);
    g_free(follower);
}

static gboolean build_rest(Follower *follower, guint64 size, Cursor unwritten, GPtrArray *findings,
                           GError **error)
{
    gboolean ok = follower->builder || begin_report(follower, error);
    if (ok) {
        g_autoptr(Progress) progress = progress_new("Building the report");
        JournalRecord record;
        for (guint64 shown = 0; ok && journal_reader_next(&follower->reader, size, &record);) {
            ok = builder_add(follower->builder, &record);
            if (shown != follower->reader.offset)
                progress_update(progress, shown = follower->reader.offset, size);
        }
        while (ok && follower->reader.offset >= size && journal_record_take(&unwritten, &record))
            ok = builder_add(follower->builder, &record);
        ok = builder_finish(follower->builder, findings, error);
    }
    g_clear_pointer(&follower->builder, builder_free);
    return ok;
}

gboolean follower_finish(Follower *follower, guint64 size, Cursor unwritten, GPtrArray *notes,
                         GError **error)
{
    stop_following(follower);
    RunFiles *files = follower->files;
    /* The program may have cleaned its folder. The journal is still open, so we can start again. */
    if (output_file_restore(files->report))
        discard_report(follower);
    if (!build_rest(follower, size, unwritten, notes, error) ||
        !output_file_commit(files->report, error)) {
        discard_report(follower);
        g_autofree char *cause = (*error)->message;
        g_autofree char *outcome = run_files_keep_journal(files, size, unwritten);
        (*error)->message = g_strconcat(cause, "; ", outcome, NULL);
        return FALSE;
    }
    /* More than a cut chunk is left over only if the file is damaged, and may then be of use. */
    if (journal_reader_is_at_cut(&follower->reader, size))
        run_files_remove_journal(files);
    else
        g_ptr_array_add(notes,
                        g_strdup_printf("%s is damaged at byte %ju, and was kept",
                                        files->journal_path, (uintmax_t)follower->reader.offset));
    return TRUE;
}
