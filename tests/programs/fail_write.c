/*
 * Preloaded into weft: makes its FAIL_AT-th write to a file fail as on a full disk, and with
 * FAIL_LASTS all later ones too. Half of the failing write gets through first.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long writes;

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    const char *setting = getenv("FAIL_AT");
    long number = ++writes, fail_at = setting ? atol(setting) : 0;
    if (number < fail_at || (number > fail_at && !getenv("FAIL_LASTS")))
        return syscall(SYS_pwrite64, fd, bytes, size, offset);
    if (number == fail_at) {
        syscall(SYS_pwrite64, fd, bytes, size / 2, offset);
        close(creat("fault fired", 0600));
    }
    errno = ENOSPC;
    return -1;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return pwrite64(fd, bytes, size, offset);
}
