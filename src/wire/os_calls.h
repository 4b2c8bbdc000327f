/*
 * The libc and pthread functions that the osrt probe traces. To add one, add it here. Its
 * arguments must be at most six integers or pointers, and it must not care who its caller is.
 */
#pragma once

#include <stdint.h>

/* How to read what a function returned. */
typedef enum {
    RESULT_NONE,
    RESULT_INT,
    RESULT_LONG,
    RESULT_POINTER, /* NULL on failure */
    RESULT_ADDRESS, /* -1 on failure */
} ResultType;

/* In place of the result of a call that a jump, an exception or a cancellation has left. */
#define RESULT_OF_LEFT_CALL INT64_MIN

/* clang-format off */
#define PLAIN_OS_CALLS(X) \
    /* Files */ \
    X(open, INT) X(open64, INT) X(__open_2, INT) X(__open64_2, INT) X(openat, INT) \
    X(openat64, INT) X(__openat_2, INT) X(__openat64_2, INT) X(creat, INT) X(creat64, INT) \
    X(close, INT) X(read, LONG) X(__read_chk, LONG) X(pread, LONG) X(pread64, LONG) \
    X(__pread_chk, LONG) X(__pread64_chk, LONG) X(readv, LONG) X(preadv, LONG) X(preadv64, LONG) \
    X(preadv2, LONG) X(preadv64v2, LONG) X(write, LONG) X(pwrite, LONG) X(pwrite64, LONG) \
    X(writev, LONG) X(pwritev, LONG) X(pwritev64, LONG) X(pwritev2, LONG) X(pwritev64v2, LONG) \
    X(sendfile, LONG) X(sendfile64, LONG) X(splice, LONG) X(tee, LONG) X(vmsplice, LONG) \
    X(copy_file_range, LONG) X(readahead, LONG) X(fsync, INT) X(fdatasync, INT) X(sync, NONE) \
    X(syncfs, INT) X(sync_file_range, INT) X(truncate, INT) X(truncate64, INT) X(ftruncate, INT) \
    X(ftruncate64, INT) X(fallocate, INT) X(fallocate64, INT) X(posix_fallocate, INT) \
    X(posix_fallocate64, INT) X(posix_fadvise, INT) X(posix_fadvise64, INT) X(flock, INT) \
    X(lockf, INT) X(lockf64, INT) X(fcntl, INT) X(fcntl64, INT) X(ioctl, INT) X(tcdrain, INT) \
    X(getrandom, LONG) X(eventfd_read, INT) X(eventfd_write, INT) X(aio_suspend, INT) \
    X(aio_suspend64, INT) \
    /* Names in the file system */ \
    X(stat, INT) X(stat64, INT) X(lstat, INT) X(lstat64, INT) X(fstat, INT) X(fstat64, INT) \
    X(fstatat, INT) X(fstatat64, INT) X(statx, INT) X(__xstat, INT) X(__xstat64, INT) \
    X(__lxstat, INT) X(__lxstat64, INT) X(__fxstat, INT) X(__fxstat64, INT) X(__fxstatat, INT) \
    X(__fxstatat64, INT) X(statfs, INT) X(statfs64, INT) X(statvfs, INT) X(statvfs64, INT) \
    X(access, INT) X(faccessat, INT) X(readlink, LONG) X(__readlink_chk, LONG) \
    X(readlinkat, LONG) X(__readlinkat_chk, LONG) X(realpath, POINTER) X(__realpath_chk, POINTER) \
    X(mkdir, INT) X(mkdirat, INT) X(rmdir, INT) X(unlink, INT) X(unlinkat, INT) X(remove, INT) \
    X(rename, INT) X(renameat, INT) X(renameat2, INT) X(link, INT) X(linkat, INT) X(symlink, INT) \
    X(symlinkat, INT) X(chmod, INT) X(fchmod, INT) X(chown, INT) X(fchown, INT) X(utimensat, INT) \
    X(mkstemp, INT) X(mkstemp64, INT) X(opendir, POINTER) X(readdir, POINTER) \
    X(readdir64, POINTER) X(scandir, INT) X(scandir64, INT) X(getdents64, LONG) \
    /* stdio */ \
    X(fopen, POINTER) X(fopen64, POINTER) X(freopen, POINTER) X(freopen64, POINTER) \
    X(tmpfile, POINTER) X(tmpfile64, POINTER) X(fclose, INT) X(fflush, INT) \
    X(fflush_unlocked, INT) X(fread, LONG) X(__fread_chk, LONG) X(fread_unlocked, LONG) \
    X(__fread_unlocked_chk, LONG) X(fwrite, LONG) X(fwrite_unlocked, LONG) X(fgets, POINTER) \
    X(__fgets_chk, POINTER) X(fgets_unlocked, POINTER) X(__fgets_unlocked_chk, POINTER) \
    X(getline, LONG) X(getdelim, LONG) X(__getdelim, LONG) X(fputs, INT) X(fputs_unlocked, INT) \
    X(puts, INT) X(fseek, INT) X(fseeko, INT) X(fseeko64, INT) X(rewind, NONE) X(__uflow, INT) \
    X(__overflow, INT) X(vprintf, INT) X(vfprintf, INT) X(vdprintf, INT) X(__vprintf_chk, INT) \
    X(__vfprintf_chk, INT) X(__vdprintf_chk, INT) X(vscanf, INT) X(vfscanf, INT) \
    X(__isoc99_vscanf, INT) X(__isoc99_vfscanf, INT) X(__isoc23_vscanf, INT) \
    X(__isoc23_vfscanf, INT) \
    /* Sockets and messages */ \
    X(accept, INT) X(accept4, INT) X(connect, INT) X(shutdown, INT) X(send, LONG) X(sendto, LONG) \
    X(sendmsg, LONG) X(sendmmsg, INT) X(recv, LONG) X(__recv_chk, LONG) X(recvfrom, LONG) \
    X(__recvfrom_chk, LONG) X(recvmsg, LONG) X(recvmmsg, INT) X(getaddrinfo, INT) \
    X(gethostbyname, POINTER) X(gethostbyname_r, INT) X(mq_send, INT) X(mq_timedsend, INT) \
    X(mq_receive, LONG) X(mq_timedreceive, LONG) X(msgsnd, INT) X(msgrcv, LONG) \
    /* Polling and sleeping */ \
    X(poll, INT) X(__poll_chk, INT) X(ppoll, INT) X(__ppoll_chk, INT) X(select, INT) \
    X(pselect, INT) X(epoll_wait, INT) X(epoll_pwait, INT) X(epoll_pwait2, INT) X(sleep, INT) \
    X(usleep, INT) X(nanosleep, INT) X(clock_nanosleep, INT) X(thrd_sleep, INT) \
    X(sched_yield, INT) X(pause, INT) X(sigsuspend, INT) X(sigwait, INT) X(sigwaitinfo, INT) \
    X(sigtimedwait, INT) \
    /* Processes and threads */ \
    X(fork, INT) X(posix_spawn, INT) X(posix_spawnp, INT) X(system, INT) X(popen, POINTER) \
    X(pclose, INT) X(wait, INT) X(waitpid, INT) X(waitid, INT) X(wait3, INT) X(wait4, INT) \
    X(pthread_create, INT) X(pthread_join, INT) X(pthread_timedjoin_np, INT) \
    X(pthread_clockjoin_np, INT) X(thrd_join, INT) \
    /* Memory */ \
    X(mmap, ADDRESS) X(mmap64, ADDRESS) X(mremap, ADDRESS) X(munmap, INT) X(mprotect, INT) \
    X(msync, INT) X(madvise, INT) X(mlock, INT) X(mlockall, INT) X(shmat, ADDRESS) \
    /* Synchronization */ \
    X(pthread_mutex_timedlock, INT) X(pthread_mutex_clocklock, INT) \
    X(pthread_rwlock_timedrdlock, INT) X(pthread_rwlock_timedwrlock, INT) \
    X(pthread_rwlock_clockrdlock, INT) X(pthread_rwlock_clockwrlock, INT) \
    X(pthread_cond_wait, INT) X(pthread_cond_timedwait, INT) X(pthread_cond_clockwait, INT) \
    X(pthread_barrier_wait, INT) X(sem_wait, INT) X(sem_timedwait, INT) X(sem_clockwait, INT) \
    X(semop, INT) X(semtimedop, INT) X(mtx_timedlock, INT) X(cnd_wait, INT) X(cnd_timedwait, INT)

/* Tried first without waiting, so that a free lock costs no clock read: the try, and its "busy". */
#define LOCK_OS_CALLS(X) \
    X(pthread_mutex_lock, pthread_mutex_trylock, EBUSY) \
    X(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, EBUSY) \
    X(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, EBUSY) \
    X(pthread_spin_lock, pthread_spin_trylock, EBUSY) \
    X(mtx_lock, mtx_trylock, thrd_busy)

/* Too quick to time while the stream's buffer serves them: the stream, and the direction. */
#define CHARACTER_OS_CALLS(X) \
    X(getc, a, read) X(fgetc, a, read) X(_IO_getc, a, read) X(getchar, stdin, read) \
    X(putc, b, write) X(fputc, b, write) X(_IO_putc, b, write) X(putchar, stdout, write)

/* Variadic: the function that takes a va_list, and how many arguments come before it. */
#define FORMAT_OS_CALLS(X) \
    X(printf, vprintf, 1) X(fprintf, vfprintf, 2) X(dprintf, vdprintf, 2) \
    X(__printf_chk, __vprintf_chk, 2) X(__fprintf_chk, __vfprintf_chk, 3) \
    X(__dprintf_chk, __vdprintf_chk, 3) X(scanf, vscanf, 1) X(fscanf, vfscanf, 2) \
    X(__isoc99_scanf, __isoc99_vscanf, 1) X(__isoc99_fscanf, __isoc99_vfscanf, 2) \
    X(__isoc23_scanf, __isoc23_vscanf, 1) X(__isoc23_fscanf, __isoc23_vfscanf, 2)

/* `futex` stands for syscall(SYS_futex, ...). */
#define OS_CALLS(PLAIN, RETURNING_INT) \
    PLAIN_OS_CALLS(PLAIN) PLAIN(futex, LONG) \
    LOCK_OS_CALLS(RETURNING_INT) CHARACTER_OS_CALLS(RETURNING_INT) FORMAT_OS_CALLS(RETURNING_INT)
/* clang-format on */

#define OS_CALL_ID(name, ...) OS_CALL_##name,
typedef enum {
    OS_CALLS(OS_CALL_ID, OS_CALL_ID) OS_CALL_COUNT
} OsCall;
