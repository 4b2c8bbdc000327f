#include "probe/osrt/pipes.h"

#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    REMEMBERED_FDS = 1024,
    /* A few milliseconds. No wrapper sees every way in which a descriptor is replaced. */
    MEMORY_SHIFT = 23,
};

typedef enum {
    NO_FILE,
    DESCRIPTOR,
    STANDARD,
    POLLED,
    SELECTED,
    STREAM_AT_0, /* and on, for later arguments */
} Where;

#define READS(name, where) [OS_CALL_##name] = {SYNC_PIPE_READ, where}
#define WRITES(name, where) [OS_CALL_##name] = {SYNC_PIPE_WRITE, where}
#define STREAM(position) (STREAM_AT_0 + (position))

/* clang-format off */
static const struct {
    uint8_t kind, where;
} calls[OS_CALL_COUNT] = {
    READS(read, DESCRIPTOR), READS(__read_chk, DESCRIPTOR), READS(readv, DESCRIPTOR),
    READS(fread, STREAM(3)), READS(fread_unlocked, STREAM(3)), READS(fgets, STREAM(2)),
    READS(fgets_unlocked, STREAM(2)), READS(__fgets_chk, STREAM(3)),
    READS(__fgets_unlocked_chk, STREAM(3)), READS(getline, STREAM(2)), READS(getdelim, STREAM(3)),
    READS(__getdelim, STREAM(3)), READS(getc, STREAM(0)), READS(fgetc, STREAM(0)),
    READS(_IO_getc, STREAM(0)), READS(__uflow, STREAM(0)), READS(fscanf, STREAM(0)),
    READS(__isoc99_fscanf, STREAM(0)), READS(getchar, STANDARD), READS(scanf, STANDARD),
    READS(__isoc99_scanf, STANDARD), READS(__isoc23_fscanf, STREAM(0)),
    READS(__isoc23_scanf, STANDARD), READS(poll, POLLED), READS(__poll_chk, POLLED),
    READS(ppoll, POLLED), READS(__ppoll_chk, POLLED), READS(select, SELECTED),
    READS(pselect, SELECTED),
    WRITES(write, DESCRIPTOR), WRITES(writev, DESCRIPTOR), WRITES(dprintf, DESCRIPTOR),
    WRITES(__dprintf_chk, DESCRIPTOR), WRITES(fwrite, STREAM(3)), WRITES(fwrite_unlocked, STREAM(3)),
    WRITES(fputs, STREAM(1)), WRITES(fputs_unlocked, STREAM(1)), WRITES(putc, STREAM(1)),
    WRITES(fputc, STREAM(1)), WRITES(_IO_putc, STREAM(1)), WRITES(__overflow, STREAM(0)),
    WRITES(fflush, STREAM(0)), WRITES(fflush_unlocked, STREAM(0)), WRITES(fprintf, STREAM(0)),
    WRITES(vfprintf, STREAM(0)), WRITES(__fprintf_chk, STREAM(0)), WRITES(__vfprintf_chk, STREAM(0)),
    WRITES(puts, STANDARD), WRITES(putchar, STANDARD), WRITES(printf, STANDARD),
    WRITES(vprintf, STANDARD), WRITES(__printf_chk, STANDARD), WRITES(__vprintf_chk, STANDARD),
};
/* clang-format on */

/* These two read only what a call that succeeded has just written. */
static int first_polled(const struct pollfd *fds, unsigned long count)
{
    for (unsigned long i = 0; i < count; i++) {
        if (fds[i].revents & (POLLIN | POLLHUP))
            return fds[i].fd;
    }
    return -1;
}

static int first_selected(int count, const unsigned long *readable)
{
    for (int fd = 0; readable && fd < count && fd < FD_SETSIZE; fd++) {
        if (readable[fd / 64] >> fd % 64 & 1)
            return fd;
    }
    return -1;
}

static int descriptor_of(OsCall function, const long *arguments, bool waited_for_input)
{
    Where where = calls[function].where;
    if (where >= STREAM_AT_0) {
        const FILE *stream = (const FILE *)arguments[where - STREAM_AT_0];
        return stream ? stream->_fileno : STDOUT_FILENO;
    }
    if (where == STANDARD)
        return calls[function].kind == SYNC_PIPE_READ ? STDIN_FILENO : STDOUT_FILENO;
    if (where == POLLED && waited_for_input)
        return first_polled((const struct pollfd *)arguments[0], arguments[1]);
    if (where == SELECTED && waited_for_input)
        return first_selected((int)arguments[0], (const unsigned long *)arguments[1]);
    return where == DESCRIPTOR ? (int)arguments[0] : -1;
}

SyncKind pipe_of_call(OsCall function, const long *arguments, long result, bool was_slow,
                      uint64_t now, uint64_t *inode)
{
    static _Atomic uint32_t no_pipe_at[REMEMBERED_FDS];
    int fd = descriptor_of(function, arguments, was_slow && (int)result > 0);
    if (fd < 0)
        return SYNC_NONE;
    _Atomic uint32_t *memory = &no_pipe_at[fd % REMEMBERED_FDS];
    uint32_t moment = (now >> MEMORY_SHIFT) + (probe_epoch() << 16);
    if (!was_slow && atomic_load_explicit(memory, memory_order_relaxed) == moment)
        return SYNC_NONE;
    struct stat file = {0};
    if (system_call(SYS_fstat, fd, &file) == 0 && S_ISFIFO(file.st_mode)) {
        *inode = file.st_ino;
        return calls[function].kind;
    }
    atomic_store_explicit(memory, moment, memory_order_relaxed);
    return SYNC_NONE;
}
