/*
 * Preloaded into weft. NO_TMPFILE makes it see a file system without unnamed files, as NFS is.
 * LOG_CALLS prints the calls that make a file last. KILL_AT names one of them to be killed at.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(const char *call, const char *subject)
{
    if (getenv("LOG_CALLS"))
        dprintf(STDERR_FILENO, "%s %s\n", call, subject);
    if (strcmp(getenv("KILL_AT") ?: "", call) == 0)
        raise(SIGKILL);
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    if ((flags & O_TMPFILE) != O_TMPFILE || !getenv("NO_TMPFILE"))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    errno = EOPNOTSUPP;
    return -1;
}

int open(const char *path, int flags, ...) __attribute__((alias("open64")));

int fsync(int fd)
{
    struct stat status;
    note("sync", fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) ? "folder" : "file");
    return (int)syscall(SYS_fsync, fd);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    note("linkat", to);
    return (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int rename(const char *from, const char *to)
{
    note("rename", to);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    note("unlink", path);
    return unlinkat(AT_FDCWD, path, 0);
}
