#include "record/outside/system_calls.h"

#include <sys/syscall.h>

/* These have one number on every processor, which older headers lack. */
enum {
    NUMBER_OF_IO_URING_ENTER = 426,
    NUMBER_OF_CLONE3 = 435,
    NUMBER_OF_OPENAT2 = 437,
    NUMBER_OF_EPOLL_PWAIT2 = 441,
    NUMBER_OF_FUTEX_WAITV = 449,
};

/* clang-format off */
#define CALL(name, ...) {SYS_##name, #name, __VA_ARGS__}
#define PLAIN(name) CALL(name, CALL_FOR_NOTHING)
#define ON_FD(name) CALL(name, CALL_ON_DESCRIPTOR)
#define AT_PATH(name) CALL(name, CALL_ON_PATH, 1)

static const SystemCallType types[] = {
    CALL(futex, CALL_FUTEX, 0, TIMEOUT_TIMESPEC, 3),
    CALL(ppoll, CALL_POLL, 0, TIMEOUT_TIMESPEC, 2),
    {SYS_pselect6, "pselect", CALL_SELECT, 0, TIMEOUT_TIMESPEC, 4},
    CALL(epoll_pwait, CALL_EPOLL, 0, TIMEOUT_MILLISECONDS, 3),
    {NUMBER_OF_EPOLL_PWAIT2, "epoll_pwait2", CALL_EPOLL, 0, TIMEOUT_TIMESPEC, 3},
    CALL(nanosleep, .timeout_form = TIMEOUT_UNKNOWN),
    CALL(clock_nanosleep, .timeout_form = TIMEOUT_UNKNOWN),
    CALL(restart_syscall, .timeout_form = TIMEOUT_UNKNOWN),
    CALL(wait4, CALL_FOR_CHILD), CALL(waitid, CALL_FOR_CHILD, 1),
    {SYS_rt_sigsuspend, "sigsuspend", CALL_FOR_SIGNAL},
    {SYS_rt_sigtimedwait, "sigtimedwait", CALL_FOR_SIGNAL, 0, TIMEOUT_TIMESPEC, 2},
    CALL(flock, CALL_FLOCK), CALL(fcntl, CALL_FCNTL),
    ON_FD(read), ON_FD(write), ON_FD(readv), ON_FD(writev), ON_FD(pread64), ON_FD(pwrite64),
    ON_FD(preadv), ON_FD(pwritev), ON_FD(preadv2), ON_FD(pwritev2), ON_FD(sendfile), ON_FD(splice),
    ON_FD(tee), ON_FD(vmsplice), ON_FD(copy_file_range), ON_FD(readahead), ON_FD(fsync),
    ON_FD(fdatasync), ON_FD(syncfs), ON_FD(sync_file_range), ON_FD(ftruncate), ON_FD(fallocate),
    ON_FD(ioctl), ON_FD(getdents64), ON_FD(fstat), ON_FD(lseek), ON_FD(accept), ON_FD(accept4),
    ON_FD(connect), ON_FD(sendto), ON_FD(sendmsg), ON_FD(sendmmsg), ON_FD(recvfrom), ON_FD(recvmsg),
    ON_FD(recvmmsg), ON_FD(mq_timedsend), ON_FD(mq_timedreceive),
    AT_PATH(openat), AT_PATH(newfstatat), AT_PATH(statx), AT_PATH(faccessat), AT_PATH(readlinkat),
    AT_PATH(mkdirat), AT_PATH(unlinkat), AT_PATH(renameat), AT_PATH(renameat2),
    {NUMBER_OF_OPENAT2, "openat2", CALL_ON_PATH, 1},
    CALL(statfs, CALL_ON_PATH), CALL(truncate, CALL_ON_PATH), CALL(execve, CALL_ON_PATH),
    PLAIN(close), PLAIN(sync), PLAIN(msync), PLAIN(mmap), PLAIN(munmap), PLAIN(mprotect),
    PLAIN(madvise), PLAIN(mlock), PLAIN(brk), PLAIN(clone), PLAIN(semop), PLAIN(msgrcv),
    PLAIN(msgsnd), PLAIN(getrandom), PLAIN(io_submit), PLAIN(exit), PLAIN(exit_group), PLAIN(kill),
    PLAIN(tgkill), PLAIN(membarrier),
    CALL(semtimedop, CALL_FOR_NOTHING, 0, TIMEOUT_TIMESPEC, 3),
    CALL(io_getevents, CALL_FOR_NOTHING, 0, TIMEOUT_TIMESPEC, 4),
    {NUMBER_OF_IO_URING_ENTER, "io_uring_enter"}, {NUMBER_OF_CLONE3, "clone3"},
    {NUMBER_OF_FUTEX_WAITV, "futex_waitv"},
#ifdef SYS_poll
    CALL(poll, CALL_POLL, 0, TIMEOUT_MILLISECONDS, 2),
    CALL(select, CALL_SELECT, 0, TIMEOUT_TIMEVAL, 4),
    CALL(epoll_wait, CALL_EPOLL, 0, TIMEOUT_MILLISECONDS, 3),
    CALL(pause, CALL_FOR_SIGNAL), PLAIN(vfork),
    CALL(open, CALL_ON_PATH), CALL(creat, CALL_ON_PATH), CALL(stat, CALL_ON_PATH),
    CALL(lstat, CALL_ON_PATH), CALL(access, CALL_ON_PATH), CALL(readlink, CALL_ON_PATH),
    CALL(mkdir, CALL_ON_PATH), CALL(rmdir, CALL_ON_PATH), CALL(unlink, CALL_ON_PATH),
    CALL(rename, CALL_ON_PATH),
#endif
};
/* clang-format on */

const SystemCallType *system_call_type(gint64 number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (types[i].number == number)
            return &types[i];
    }
    return NULL;
}
