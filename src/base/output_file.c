#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/permissions.h"

#define RANDOM_PART "XXXXXX"

enum {
    MAX_STEM_BYTES = 200, /* which leaves room for the rest of a temporary name */
};

/* Only the main thread makes and ends outputs. */
static OutputFile *volatile named;
static pid_t owner; /* a forked child has the handler too */

static void remove_named(int signal_number)
{
    for (const OutputFile *file = named; file && getpid() == owner; file = file->next)
        unlink(file->part_path);
    raise(signal_number);
}

static void remember_part(OutputFile *file, char *part_path)
{
    static const int endings[] = {SIGINT,  SIGTERM, SIGHUP,  SIGPIPE, SIGQUIT,
                                  SIGXCPU, SIGXFSZ, SIGUSR1, SIGUSR2, SIGALRM};
    owner = getpid();
    file->part_path = part_path;
    file->next = named;
    named = file;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            continue;
        action = (struct sigaction){.sa_handler = remove_named, .sa_flags = SA_RESETHAND};
        sigaction(endings[i], &action, NULL);
    }
}

static void forget_part(OutputFile *file)
{
    OutputFile *volatile *place = &named;
    while (*place != file)
        place = &(*place)->next;
    *place = file->next;
    g_clear_pointer(&file->part_path, g_free);
}

static void close_temporary(OutputFile *file)
{
    /* First, or NFS would keep the file under yet another name. */
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    if (file->part_path) {
        unlink(file->part_path);
        forget_part(file);
    }
}

static char *host_mark(void)
{
    return g_strdup_printf(".weft-%08x.part-", g_str_hash(g_get_host_name()));
}

static char *part_template(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    g_autofree char *mark = host_mark();
    return g_strdup_printf("%.*s%s" RANDOM_PART, (int)(name - path) + MAX_STEM_BYTES, path, mark);
}

/* A writer holds a lock. Where there are no locks, only the name can tell. */
static void remove_if_abandoned(const char *path, gboolean is_for_same_name)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_SH | LOCK_NB) == 0 || (errno != EWOULDBLOCK && is_for_same_name))
        unlink(path);
    close(fd);
}

/* Locks may not reach between hosts, so another host's file goes only if it is for this name. */
void output_file_remove_leftovers(const OutputFile *file)
{
    g_autofree char *folder_path = g_path_get_dirname(file->path);
    g_autofree char *own = g_path_get_basename(file->path);
    g_autofree char *mark = host_mark();
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        const char *part = g_strrstr(name, ".part-");
        if (!part || strlen(part) != strlen(".part-" RANDOM_PART))
            continue;
        const char *rest = g_str_has_prefix(name, own) ? name + strlen(own) : "";
        gboolean is_for_same_name = rest == part || g_str_has_prefix(rest, ".weft-");
        g_autofree char *path = g_build_filename(folder_path, name, NULL);
        if (is_for_same_name || strstr(name, mark))
            remove_if_abandoned(path, is_for_same_name);
    }
}

/* An export may write thousands of files into one folder. */
static void remove_leftovers_once(const OutputFile *file)
{
    static char *cleaned;
    g_autofree char *folder = g_path_get_dirname(file->path);
    if (g_strcmp0(folder, cleaned) == 0)
        return;
    output_file_remove_leftovers(file);
    g_free(cleaned);
    cleaned = g_steal_pointer(&folder);
}

static gboolean open_unnamed(OutputFile *file)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
    struct stat status;
    /* Without /proc it could never be given a name. */
    if (file->fd < 0 || stat(link, &status) != 0) {
        close_temporary(file);
        return FALSE;
    }
    file->usual_mode = status.st_mode & ACCESSPERMS;
    file->temporary_path = g_steal_pointer(&link);
    flock(file->fd, LOCK_EX);
    return TRUE;
}

static gboolean open_part(OutputFile *file, mode_t mode, struct stat *status)
{
    do {
        close_temporary(file);
        g_autofree char *path = part_template(file->path);
        if ((file->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, (int)mode)) < 0)
            return FALSE;
        remember_part(file, g_steal_pointer(&path));
        flock(file->fd, LOCK_EX);
        /* Before it was locked, another run may have taken it for a leftover. */
    } while (stat(file->part_path, status) != 0 && errno == ENOENT);
    return TRUE;
}

static gboolean open_temporary(OutputFile *file)
{
    if (open_unnamed(file))
        return TRUE;
    remove_leftovers_once(file);
    /* The first shows what the umask or the folder allows. Anyone may have opened that one. */
    struct stat status = {0};
    if (!open_part(file, 0666, &status))
        return FALSE;
    file->usual_mode = status.st_mode & ACCESSPERMS;
    if (!open_part(file, 0600, &status))
        return FALSE;
    file->temporary_path = g_strdup(file->part_path);
    return TRUE;
}

static gboolean check_replaceable(const char *path, gboolean overwrite, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno != ENAMETOOLONG || fail_errno(error, "cannot write %s", path);
    if (!S_ISREG(status.st_mode))
        return fail_with(error, "cannot write %s: it is not a regular file", path);
    if (!overwrite)
        return fail_with(error, "%s exists; add --force-overwrite true to replace it", path);
    return TRUE;
}

OutputFile *output_file_new(const char *path, gboolean overwrite, GError **error)
{
    if (!check_replaceable(path, overwrite, error))
        return NULL;
    g_autoptr(OutputFile) file = g_new(OutputFile, 1);
    *file = (OutputFile){g_strdup(path), .may_overwrite = overwrite, .fd = -1};
    if (open_temporary(file))
        return g_steal_pointer(&file);
    set_errno_error(error, "cannot write %s", path);
    return NULL;
}

gboolean output_file_restore(OutputFile *file)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_mkdir_with_parents(folder, 0777);
    if (!file->part_path || access(file->part_path, F_OK) == 0)
        return FALSE;
    g_autofree char *lost = g_steal_pointer(&file->temporary_path);
    close_temporary(file);
    if (!open_temporary(file))
        file->temporary_path = g_steal_pointer(&lost);
    return TRUE;
}

/* SQLite would apply the logs of the database that had the name before, and so destroy this one. */
static void remove_stale_logs(const OutputFile *file)
{
    static const char magic[] = "SQLite format 3";
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    char start[sizeof magic] = {0};
    gboolean is_database = pread(file->fd, start, sizeof start, 0) == sizeof start &&
                           memcmp(start, magic, sizeof magic) == 0;
    for (size_t i = 0; is_database && i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *log = g_strconcat(file->path, suffixes[i], NULL);
        unlink(log);
    }
}

static gboolean link_as(const OutputFile *file, const char *path)
{
    return linkat(AT_FDCWD, file->temporary_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* Only a rename replaces a file in one step, and it needs a name to start from. */
static gboolean give_part_name(OutputFile *file)
{
    remove_leftovers_once(file);
    char *path = part_template(file->path);
    g_snprintf(path + strlen(path) - strlen(RANDOM_PART), sizeof RANDOM_PART, "%06x",
               g_random_int() >> 8);
    remember_part(file, path);
    return link_as(file, path);
}

/* Some file systems cannot sync at all, or not a folder. */
static gboolean sync_fd(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

static void sync_folder(const OutputFile *file)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder may be writable but not readable. Linking has changed the file's own record too. */
    sync_fd(fd < 0 ? file->fd : fd);
    if (fd >= 0)
        close(fd);
}

gboolean output_file_commit(OutputFile *file, GError **error)
{
    permissions_apply(file->fd, file->usual_mode, file->path);
    if (file->must_last && !sync_fd(file->fd))
        return fail_errno(error, "cannot write %s", file->path);
    /* Another run may have taken the name since. Only a link tells that on every host at once. */
    gboolean is_linked = link_as(file, file->path);
    if (!is_linked && !check_replaceable(file->path, file->may_overwrite, error))
        return FALSE;
    remove_stale_logs(file);
    if (!is_linked) {
        if ((!file->part_path && !give_part_name(file)) || rename(file->part_path, file->path) != 0)
            return fail_errno(error, "cannot write %s", file->path);
        forget_part(file);
    }
    if (file->must_last)
        sync_folder(file);
    close_temporary(file);
    return TRUE;
}

void output_file_free(OutputFile *file)
{
    if (!file)
        return;
    close_temporary(file);
    g_free(file->temporary_path);
    g_free(file->path);
    g_free(file);
}
