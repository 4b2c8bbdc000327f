#include "record/build/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "base/progress.h"
#include "base/scratch.h"
#include "record/build/builder.h"

enum {
    MAX_KEPT = 128,
    MAX_KEPT_BYTES = 1 << 30,
    MAX_ANNOUNCED = 4,
};

typedef struct {
    char *journal_path;
    int fd;
    guint64 size;
} Snapshot;

/* A command may open its input several times, and must find the same run each time. */
static struct {
    GMutex lock;
    GQueue snapshots; /* the newest first */
    guint64 bytes;
    guint announced;
} kept;

static gboolean build_into(int fd, int journal_fd, const char *path, guint64 size, GError **error)
{
    g_autofree char *report_path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Builder) builder = builder_new(report_path, error);
    if (!builder)
        return FALSE;
    g_autoptr(Progress) progress = progress_new("Reading the journal");
    JournalReader reader;
    journal_reader_init(&reader, journal_fd);
    JournalRecord record;
    for (guint64 shown = 0;
         journal_reader_next(&reader, size, &record) && builder_add(builder, &record);) {
        if (shown != reader.offset)
            progress_update(progress, shown = reader.offset, size);
    }
    gboolean is_built = builder_finish(builder, NULL, error);
    if (is_built && !journal_reader_is_at_cut(&reader, size))
        message("%s is damaged at byte %" G_GUINT64_FORMAT, path, reader.offset);
    journal_reader_deinit(&reader);
    return is_built;
}

/* A full disk is one reason why there is only a journal, so memory is the second choice. */
static int build(int journal_fd, const char *path, guint64 size, GError **error)
{
    int fd = scratch_file_open(NULL);
    if (fd >= 0 && build_into(fd, journal_fd, path, size, NULL))
        return fd;
    if (fd >= 0)
        close(fd);
    fd = memfd_create("weft-report", MFD_CLOEXEC);
    if (fd < 0) {
        set_errno_error(error, "cannot read %s", path);
    } else if (!build_into(fd, journal_fd, path, size, error)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void announce(int journal_fd, const char *path, guint64 size)
{
    guint number = g_atomic_int_add(&kept.announced, 1);
    if (number == MAX_ANNOUNCED)
        message("reading more runs from their journals");
    if (number >= MAX_ANNOUNCED)
        return;
    /* An empty one may be about to get its lock, which ours would deny it. */
    gboolean is_live = size && flock(journal_fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(journal_fd, LOCK_UN);
    if (is_live)
        message("reading %s, which is still being recorded", path);
    else
        message("reading the journal %s; 'weft recover' makes a report of it", path);
}

static int take_snapshot(const char *path, GError **error)
{
    int journal_fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), fd = -1;
    struct stat status;
    if (journal_fd < 0 || fstat(journal_fd, &status) != 0) {
        set_errno_error(error, "cannot read %s", path);
    } else if (journal_check_header(journal_fd, path, error)) {
        announce(journal_fd, path, status.st_size);
        fd = build(journal_fd, path, status.st_size, error);
    }
    if (journal_fd >= 0)
        close(journal_fd);
    return fd;
}

static int reopen_kept(const char *path)
{
    int fd = -1;
    g_mutex_lock(&kept.lock);
    for (const GList *item = kept.snapshots.head; item && fd < 0; item = item->next) {
        const Snapshot *snapshot = item->data;
        if (g_str_equal(snapshot->journal_path, path))
            fd = fcntl(snapshot->fd, F_DUPFD_CLOEXEC, 0);
    }
    g_mutex_unlock(&kept.lock);
    return fd;
}

static void keep(const char *path, int fd)
{
    Snapshot *snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){g_strdup(path), fcntl(fd, F_DUPFD_CLOEXEC, 0), lseek(fd, 0, SEEK_END)};
    g_mutex_lock(&kept.lock);
    while (kept.snapshots.length >= MAX_KEPT || kept.bytes > MAX_KEPT_BYTES) {
        g_autofree Snapshot *oldest = g_queue_pop_tail(&kept.snapshots);
        kept.bytes -= oldest->size;
        close(oldest->fd);
        g_free(oldest->journal_path);
    }
    g_queue_push_head(&kept.snapshots, snapshot);
    kept.bytes += snapshot->size;
    g_mutex_unlock(&kept.lock);
}

int snapshot_open(const char *path, GError **error)
{
    int fd = reopen_kept(path);
    if (fd < 0 && (fd = take_snapshot(path, error)) >= 0)
        keep(path, fd);
    return fd;
}
