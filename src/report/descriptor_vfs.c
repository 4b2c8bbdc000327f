/* https://www.sqlite.org/vfs.html. A database is named "FD LOG_FD", and its log that plus "-wal".
 */
#include "report/descriptor_vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch.h"

#include "base/error.h"

#define VFS_NAME "weft"

typedef struct {
    sqlite3_file base;
    int fd;
    gboolean is_immutable;
} File;

static sqlite3_vfs *system_vfs;

/* sqlite3_system_errno misses the failures of a commit. */
static _Thread_local int disk_errno;

static int fail(int status)
{
    disk_errno = errno;
    return status;
}

static int fd_of(sqlite3_file *file)
{
    return ((File *)file)->fd;
}

static int close_file(sqlite3_file *file)
{
    close(fd_of(file));
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, got; done < size; done += got) {
        got = TEMP_FAILURE_RETRY(
            pread(fd_of(file), (char *)buffer + done, size - done, offset + done));
        if (got <= 0) {
            memset((char *)buffer + done, 0, size - done);
            return got ? fail(SQLITE_IOERR_READ) : SQLITE_IOERR_SHORT_READ;
        }
    }
    return SQLITE_OK;
}

static int write_file(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, written; done < size; done += written) {
        written = TEMP_FAILURE_RETRY(
            pwrite(fd_of(file), (const char *)bytes + done, size - done, offset + done));
        if (written <= 0)
            return !written || errno == ENOSPC ? SQLITE_FULL : fail(SQLITE_IOERR_WRITE);
    }
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(fd_of(file), size) == 0 ? SQLITE_OK : fail(SQLITE_IOERR_TRUNCATE);
}

/*
 * A network file system may tell of a full disk or quota only when a descriptor is closed, and
 * SQLite takes no failure from that. Unlike fsync, this costs nothing on a local disk.
 */
static int flush_file(sqlite3_file *file, int flags G_GNUC_UNUSED)
{
    int copy = fcntl(fd_of(file), F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0 || errno == EINTR ? SQLITE_OK : fail(SQLITE_IOERR_FSYNC);
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(fd_of(file), &status) != 0)
        return fail(SQLITE_IOERR_FSTAT);
    *size = status.st_size;
    return SQLITE_OK;
}

static int skip_lock(sqlite3_file *file G_GNUC_UNUSED, int level G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int check_lock(sqlite3_file *file G_GNUC_UNUSED, int *is_locked)
{
    *is_locked = FALSE;
    return SQLITE_OK;
}

static int control_file(sqlite3_file *file G_GNUC_UNUSED, int operation G_GNUC_UNUSED,
                        void *argument G_GNUC_UNUSED)
{
    return SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *file G_GNUC_UNUSED)
{
    return 4096;
}

static int traits_of_file(sqlite3_file *file)
{
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE |
           (((File *)file)->is_immutable ? SQLITE_IOCAP_IMMUTABLE : 0);
}

static int log_fd_in(const char *name)
{
    const char *space = name ? strchr(name, ' ') : NULL;
    return space ? atoi(space) : -1;
}

static int open_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, sqlite3_file *file,
                     int flags, int *granted)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = close_file,
        .xRead = read_file,
        .xWrite = write_file,
        .xTruncate = truncate_file,
        .xSync = flush_file,
        .xFileSize = measure_file,
        .xLock = skip_lock,
        .xUnlock = skip_lock,
        .xCheckReservedLock = check_lock,
        .xFileControl = control_file,
        .xSectorSize = sector_size,
        .xDeviceCharacteristics = traits_of_file,
    };
    int log_fd = log_fd_in(name);
    gboolean is_log = flags & SQLITE_OPEN_WAL && log_fd >= 0;
    /* Temporary tables, sorts and any journal get a file without a name. */
    if (!name || (!is_log && !(flags & SQLITE_OPEN_MAIN_DB)))
        return system_vfs->xOpen(system_vfs, NULL, file,
                                 SQLITE_OPEN_TEMP_JOURNAL | SQLITE_OPEN_READWRITE |
                                     SQLITE_OPEN_CREATE | SQLITE_OPEN_EXCLUSIVE |
                                     SQLITE_OPEN_DELETEONCLOSE,
                                 granted);

    int fd = fcntl(is_log ? log_fd : atoi(name), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *(File *)file =
        (File){{fd < 0 ? NULL : &methods}, fd, flags & SQLITE_OPEN_READONLY && log_fd < 0};
    if (granted)
        *granted = is_log ? SQLITE_OPEN_READONLY : flags;
    return fd < 0 ? fail(SQLITE_CANTOPEN) : SQLITE_OK;
}

static int skip_deleting(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                         int syncs_folder G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int find_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, int flags G_GNUC_UNUSED,
                     int *exists)
{
    *exists = g_str_has_suffix(name, "-wal") && log_fd_in(name) >= 0;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, int size, char *out)
{
    g_strlcpy(out, name, size);
    return SQLITE_OK;
}

static void *register_vfs(void *unused G_GNUC_UNUSED)
{
    static sqlite3_vfs vfs;
    /* Counting takes one lock at every allocation of every thread. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    system_vfs = sqlite3_vfs_find(NULL);
    /* SQLite would follow TMPDIR into memory, where a large sort cannot go. */
    if (!g_getenv("SQLITE_TMPDIR") && !g_str_equal(scratch_folder(), g_get_tmp_dir()))
        sqlite3_temp_directory = sqlite3_mprintf("%s", scratch_folder());
    vfs = *system_vfs;
    vfs.zName = VFS_NAME;
    vfs.szOsFile = MAX(vfs.szOsFile, (int)sizeof(File));
    vfs.xOpen = open_file;
    vfs.xDelete = skip_deleting;
    vfs.xAccess = find_file;
    vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&vfs, FALSE);
    return NULL;
}

static int connect_to(int fd, int log_fd, int mode, sqlite3 **ret)
{
    static GOnce registered = G_ONCE_INIT;
    g_once(&registered, register_vfs, NULL);
    g_autofree char *name = g_strdup_printf("%d %d", fd, log_fd);
    int status = sqlite3_open_v2(name, ret, mode | SQLITE_OPEN_NOMUTEX, VFS_NAME);
    if (status != SQLITE_OK)
        return status;
    /* A file's schema and pages are not trusted: https://www.sqlite.org/security.html */
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(*ret, SQLITE_LIMIT_ATTACHED, 0);
    /* An exclusive connection keeps a log's index in memory, so it needs no -shm file. */
    return sqlite3_exec(*ret, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}

int connect_for_reading(int fd, int log_fd, sqlite3 **ret)
{
    int status = connect_to(fd, log_fd, SQLITE_OPEN_READONLY, ret);
    if (status != SQLITE_OK)
        return status;
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    return sqlite3_exec(*ret, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
}

sqlite3 *connect_for_writing(const char *path, GError **error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) {
        set_errno_error(error, "cannot write the report");
        return NULL;
    }
    g_autoptr(sqlite3) connection = NULL;
    int status = connect_to(fd, -1, SQLITE_OPEN_READWRITE, &connection);
    close(fd);
    /* NORMAL, so that a commit calls flush_file. */
    static const char settings[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = NORMAL";
    if (status == SQLITE_OK && sqlite3_exec(connection, settings, NULL, NULL, NULL) == SQLITE_OK)
        return g_steal_pointer(&connection);
    g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED, "cannot write the report: %s",
                connection_failure(connection));
    return NULL;
}

const char *connection_failure(sqlite3 *connection)
{
    int code = sqlite3_errcode(connection);
    gboolean is_of_disk = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && disk_errno;
    return is_of_disk ? g_strerror(disk_errno) : sqlite3_errmsg(connection);
}
