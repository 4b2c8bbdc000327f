/* What the traced calls do to files, sockets and other things that processes share. */
#pragma once

#include <stdbool.h>

#include "wire/os_calls.h"

typedef enum {
    IO_NONE,
    /* These have a file, and are counted under its name. */
    IO_OPEN,
    IO_CLOSE,
    IO_READ,
    IO_WRITE,
    IO_COPY, /* writes to its file what it reads from another */
    IO_ACCEPT,
    IO_CONNECT,
    IO_SHUTDOWN,
    IO_FLUSH,
    IO_LOCK, /* or anything else that fcntl does */
    IO_MAP,
    IO_METADATA,
    /* These have none. */
    IO_POLL,
    IO_SELECT,
    IO_EPOLL,
    IO_SIGNAL_WAIT,
    IO_REAP,
    IO_SYSTEM_V,
    IO_UNMAP, /* or any other change to what is mapped */
} IoAction;

/* How a call names its file. */
typedef enum {
    BY_DESCRIPTOR,
    BY_STREAM,
    BY_STANDARD_STREAM, /* its position is the descriptor */
    BY_FOLDER_STREAM,
    BY_PATH,
    BY_PATH_AT, /* a folder's descriptor, and then a path */
} IoNaming;

/* How many bytes it moved. */
typedef enum {
    BYTES_NONE,
    BYTES_RETURNED,
    BYTES_ITEMS,     /* the result times the argument before the count */
    BYTES_TEXT,      /* the length of the first argument */
    BYTES_LINE,      /* one more than that */
    BYTES_CHARACTER, /* one, and those that the stream's buffer has served unseen */
    BYTES_SCANNED,   /* as far as the stream's buffer shows */
    BYTES_MESSAGES,  /* those of the mmsghdrs */
    BYTES_COUNTER,   /* an eventfd's 8 */
    BYTES_ASKED,     /* the third argument */
} IoBytes;

typedef struct {
    uint8_t action;
    uint8_t naming;
    uint8_t position; /* of the argument that names the file */
    uint8_t bytes;
} IoShape;

#define IO_FD(name, action, bytes) [OS_CALL_##name] = {IO_##action, BY_DESCRIPTOR, 0, BYTES_##bytes}
#define IO_FD_AT(name, action, position, bytes) \
    [OS_CALL_##name] = {IO_##action, BY_DESCRIPTOR, position, BYTES_##bytes}
#define IO_STREAM(name, action, position, bytes) \
    [OS_CALL_##name] = {IO_##action, BY_STREAM, position, BYTES_##bytes}
#define IO_STDIN(name, bytes) [OS_CALL_##name] = {IO_READ, BY_STANDARD_STREAM, 0, BYTES_##bytes}
#define IO_STDOUT(name, bytes) [OS_CALL_##name] = {IO_WRITE, BY_STANDARD_STREAM, 1, BYTES_##bytes}
#define IO_PATH(name, action, position) [OS_CALL_##name] = {IO_##action, BY_PATH, position}
#define IO_PATH_AT(name, action, position) [OS_CALL_##name] = {IO_##action, BY_PATH_AT, position}
#define IO_FOLDER(name) [OS_CALL_##name] = {IO_METADATA, BY_FOLDER_STREAM}
#define IO_OTHER(name, action) [OS_CALL_##name] = {IO_##action}

#define IO_READS(name) IO_FD(name, READ, RETURNED)
#define IO_WRITES(name) IO_FD(name, WRITE, RETURNED)
#define IO_ON_FD(name) IO_FD(name, METADATA, NONE)
#define IO_ON_PATH(name) IO_PATH(name, METADATA, 0)
#define IO_ON_PATH_AT(name) IO_PATH_AT(name, METADATA, 0)

/* clang-format off */
static const IoShape io_shapes[OS_CALL_COUNT] = {
    IO_PATH(open, OPEN, 0), IO_PATH(open64, OPEN, 0), IO_PATH(__open_2, OPEN, 0),
    IO_PATH(__open64_2, OPEN, 0), IO_PATH(creat, OPEN, 0), IO_PATH(creat64, OPEN, 0),
    IO_PATH_AT(openat, OPEN, 0), IO_PATH_AT(openat64, OPEN, 0), IO_PATH_AT(__openat_2, OPEN, 0),
    IO_PATH_AT(__openat64_2, OPEN, 0), IO_PATH(mkstemp, OPEN, 0), IO_PATH(mkstemp64, OPEN, 0),
    IO_PATH(fopen, OPEN, 0), IO_PATH(fopen64, OPEN, 0), IO_PATH(freopen, OPEN, 0),
    IO_PATH(freopen64, OPEN, 0), IO_PATH(opendir, OPEN, 0),
    IO_FD(close, CLOSE, NONE), IO_STREAM(fclose, CLOSE, 0, NONE), IO_STREAM(pclose, CLOSE, 0, NONE),

    IO_READS(read), IO_READS(__read_chk), IO_READS(pread), IO_READS(pread64),
    IO_READS(__pread_chk), IO_READS(__pread64_chk), IO_READS(readv), IO_READS(preadv),
    IO_READS(preadv64), IO_READS(preadv2), IO_READS(preadv64v2), IO_READS(recv),
    IO_READS(__recv_chk), IO_READS(recvfrom), IO_READS(__recvfrom_chk), IO_READS(recvmsg),
    IO_READS(mq_receive), IO_READS(mq_timedreceive), IO_FD(recvmmsg, READ, MESSAGES),
    IO_FD(eventfd_read, READ, COUNTER),
    IO_WRITES(write), IO_WRITES(pwrite), IO_WRITES(pwrite64), IO_WRITES(writev),
    IO_WRITES(pwritev), IO_WRITES(pwritev64), IO_WRITES(pwritev2), IO_WRITES(pwritev64v2),
    IO_WRITES(vmsplice), IO_WRITES(send), IO_WRITES(sendto), IO_WRITES(sendmsg),
    IO_WRITES(dprintf), IO_WRITES(vdprintf), IO_WRITES(__dprintf_chk), IO_WRITES(__vdprintf_chk),
    IO_FD(sendmmsg, WRITE, MESSAGES), IO_FD(eventfd_write, WRITE, COUNTER),
    IO_FD(mq_send, WRITE, ASKED), IO_FD(mq_timedsend, WRITE, ASKED),
    IO_FD(sendfile, COPY, RETURNED), IO_FD(sendfile64, COPY, RETURNED),
    IO_FD_AT(tee, COPY, 1, RETURNED), IO_FD_AT(splice, COPY, 2, RETURNED),
    IO_FD_AT(copy_file_range, COPY, 2, RETURNED),

    IO_STREAM(fread, READ, 3, ITEMS), IO_STREAM(fread_unlocked, READ, 3, ITEMS),
    IO_STREAM(__fread_chk, READ, 4, ITEMS), IO_STREAM(__fread_unlocked_chk, READ, 4, ITEMS),
    IO_STREAM(fgets, READ, 2, TEXT), IO_STREAM(fgets_unlocked, READ, 2, TEXT),
    IO_STREAM(__fgets_chk, READ, 3, TEXT), IO_STREAM(__fgets_unlocked_chk, READ, 3, TEXT),
    IO_STREAM(getline, READ, 2, RETURNED), IO_STREAM(getdelim, READ, 3, RETURNED),
    IO_STREAM(__getdelim, READ, 3, RETURNED), IO_STREAM(getc, READ, 0, CHARACTER),
    IO_STREAM(fgetc, READ, 0, CHARACTER), IO_STREAM(_IO_getc, READ, 0, CHARACTER),
    IO_STREAM(__uflow, READ, 0, CHARACTER), IO_STDIN(getchar, CHARACTER),
    IO_STREAM(fscanf, READ, 0, SCANNED), IO_STREAM(vfscanf, READ, 0, SCANNED),
    IO_STREAM(__isoc99_fscanf, READ, 0, SCANNED), IO_STREAM(__isoc99_vfscanf, READ, 0, SCANNED),
    IO_STREAM(__isoc23_fscanf, READ, 0, SCANNED), IO_STREAM(__isoc23_vfscanf, READ, 0, SCANNED),
    IO_STDIN(scanf, SCANNED), IO_STDIN(vscanf, SCANNED), IO_STDIN(__isoc99_scanf, SCANNED),
    IO_STDIN(__isoc99_vscanf, SCANNED), IO_STDIN(__isoc23_scanf, SCANNED),
    IO_STDIN(__isoc23_vscanf, SCANNED),
    IO_STREAM(fwrite, WRITE, 3, ITEMS), IO_STREAM(fwrite_unlocked, WRITE, 3, ITEMS),
    IO_STREAM(fputs, WRITE, 1, TEXT), IO_STREAM(fputs_unlocked, WRITE, 1, TEXT),
    IO_STREAM(putc, WRITE, 1, CHARACTER), IO_STREAM(fputc, WRITE, 1, CHARACTER),
    IO_STREAM(_IO_putc, WRITE, 1, CHARACTER), IO_STREAM(__overflow, WRITE, 0, CHARACTER),
    IO_STREAM(fprintf, WRITE, 0, RETURNED), IO_STREAM(vfprintf, WRITE, 0, RETURNED),
    IO_STREAM(__fprintf_chk, WRITE, 0, RETURNED), IO_STREAM(__vfprintf_chk, WRITE, 0, RETURNED),
    IO_STDOUT(puts, LINE), IO_STDOUT(putchar, CHARACTER), IO_STDOUT(printf, RETURNED),
    IO_STDOUT(vprintf, RETURNED), IO_STDOUT(__printf_chk, RETURNED),
    IO_STDOUT(__vprintf_chk, RETURNED),
    IO_STREAM(fflush, FLUSH, 0, NONE), IO_STREAM(fflush_unlocked, FLUSH, 0, NONE),
    IO_STREAM(fseek, METADATA, 0, NONE), IO_STREAM(fseeko, METADATA, 0, NONE),
    IO_STREAM(fseeko64, METADATA, 0, NONE), IO_STREAM(rewind, METADATA, 0, NONE),

    IO_FD(accept, ACCEPT, NONE), IO_FD(accept4, ACCEPT, NONE), IO_FD(connect, CONNECT, NONE),
    IO_FD(shutdown, SHUTDOWN, NONE),
    IO_FD(flock, LOCK, NONE), IO_FD(lockf, LOCK, NONE), IO_FD(lockf64, LOCK, NONE),
    IO_FD(fcntl, LOCK, NONE), IO_FD(fcntl64, LOCK, NONE),
    IO_FD_AT(mmap, MAP, 4, NONE), IO_FD_AT(mmap64, MAP, 4, NONE),

    IO_ON_FD(readahead), IO_ON_FD(fsync), IO_ON_FD(fdatasync), IO_ON_FD(syncfs),
    IO_ON_FD(sync_file_range), IO_ON_FD(ftruncate), IO_ON_FD(ftruncate64), IO_ON_FD(fallocate),
    IO_ON_FD(fallocate64), IO_ON_FD(posix_fallocate), IO_ON_FD(posix_fallocate64),
    IO_ON_FD(posix_fadvise), IO_ON_FD(posix_fadvise64), IO_ON_FD(ioctl), IO_ON_FD(tcdrain),
    IO_ON_FD(fstat), IO_ON_FD(fstat64), IO_ON_FD(fchmod), IO_ON_FD(fchown), IO_ON_FD(getdents64),
    IO_FD_AT(__fxstat, METADATA, 1, NONE), IO_FD_AT(__fxstat64, METADATA, 1, NONE),
    IO_FOLDER(readdir), IO_FOLDER(readdir64),
    IO_ON_PATH(truncate), IO_ON_PATH(truncate64), IO_ON_PATH(stat), IO_ON_PATH(stat64),
    IO_ON_PATH(lstat), IO_ON_PATH(lstat64), IO_ON_PATH(statfs), IO_ON_PATH(statfs64),
    IO_ON_PATH(statvfs), IO_ON_PATH(statvfs64), IO_ON_PATH(access), IO_ON_PATH(readlink),
    IO_ON_PATH(__readlink_chk), IO_ON_PATH(realpath), IO_ON_PATH(__realpath_chk),
    IO_ON_PATH(mkdir), IO_ON_PATH(rmdir), IO_ON_PATH(unlink), IO_ON_PATH(remove),
    IO_ON_PATH(rename), IO_ON_PATH(link), IO_ON_PATH(chmod), IO_ON_PATH(chown),
    IO_ON_PATH(scandir), IO_ON_PATH(scandir64), IO_PATH(symlink, METADATA, 1),
    IO_PATH(__xstat, METADATA, 1), IO_PATH(__xstat64, METADATA, 1),
    IO_PATH(__lxstat, METADATA, 1), IO_PATH(__lxstat64, METADATA, 1),
    IO_ON_PATH_AT(fstatat), IO_ON_PATH_AT(fstatat64), IO_ON_PATH_AT(statx),
    IO_ON_PATH_AT(faccessat), IO_ON_PATH_AT(readlinkat), IO_ON_PATH_AT(__readlinkat_chk),
    IO_ON_PATH_AT(mkdirat), IO_ON_PATH_AT(unlinkat), IO_ON_PATH_AT(renameat),
    IO_ON_PATH_AT(renameat2), IO_ON_PATH_AT(linkat), IO_ON_PATH_AT(utimensat),
    IO_PATH_AT(symlinkat, METADATA, 1), IO_PATH_AT(__fxstatat, METADATA, 1),
    IO_PATH_AT(__fxstatat64, METADATA, 1),

    IO_OTHER(poll, POLL), IO_OTHER(__poll_chk, POLL), IO_OTHER(ppoll, POLL),
    IO_OTHER(__ppoll_chk, POLL), IO_OTHER(select, SELECT), IO_OTHER(pselect, SELECT),
    IO_OTHER(epoll_wait, EPOLL), IO_OTHER(epoll_pwait, EPOLL), IO_OTHER(epoll_pwait2, EPOLL),
    IO_OTHER(sigwait, SIGNAL_WAIT), IO_OTHER(sigwaitinfo, SIGNAL_WAIT),
    IO_OTHER(sigtimedwait, SIGNAL_WAIT),
    IO_OTHER(waitpid, REAP), IO_OTHER(waitid, REAP), IO_OTHER(wait3, REAP), IO_OTHER(wait4, REAP),
    IO_OTHER(semop, SYSTEM_V), IO_OTHER(semtimedop, SYSTEM_V), IO_OTHER(msgsnd, SYSTEM_V),
    IO_OTHER(msgrcv, SYSTEM_V),
    IO_OTHER(munmap, UNMAP), IO_OTHER(mremap, UNMAP), IO_OTHER(mprotect, UNMAP),
    IO_OTHER(shmat, UNMAP),
};
/* clang-format on */

static inline bool io_has_file(IoShape shape)
{
    return shape.action >= IO_OPEN && shape.action <= IO_METADATA;
}
