/* After a call of wire/io_calls.h: what it moved, what it waited for and who ended the wait. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "probe/osrt/file_access.h"
#include "probe/osrt/io_calls.h"
#include "probe/osrt/mappings.h"
#include "probe/osrt/signals.h"
#include "probe/osrt/sockets.h"
#include "probe/osrt/wakes.h"

#define RESULT_TYPE(name, result) RESULT_##result,
#define RETURNS_INT(...) RESULT_INT,
static const uint8_t result_types[OS_CALL_COUNT] = {OS_CALLS(RESULT_TYPE, RETURNS_INT)};

_Thread_local bool io_closed_nothing;
/* Since it last slept, the thread found that none had ended. */
static _Thread_local bool has_polled_children;

/* As a number that is negative for a failure. */
PROBE_INLINE long plain_result(OsCall function, long result)
{
    ResultType type = result_types[function];
    return type == RESULT_INT       ? (int)result
           : type == RESULT_POINTER ? (result ? 0 : -1)
           : type == RESULT_ADDRESS ? (result == -1 ? -1 : 0)
           : type == RESULT_LONG    ? result
                                    : 0;
}

static uint64_t bytes_scanned(const IoCall *call)
{
    const FILE *stream = call->stream;
    return call->buffered && stream->_IO_read_ptr >= call->read_from
               ? stream->_IO_read_ptr - call->read_from
               : call->buffered + (stream->_IO_read_ptr - stream->_IO_read_base);
}

PROBE_INLINE uint64_t bytes_moved(const IoCall *call, long result)
{
    const long *arguments = call->arguments;
    if (result < 0 || call->shape.bytes == BYTES_NONE)
        return 0;
    if (likely(call->shape.bytes == BYTES_RETURNED))
        return result;
    uint64_t sum = 0;
    switch (call->shape.bytes) {
    case BYTES_ITEMS:
        return result * arguments[call->shape.position - 2];
    case BYTES_TEXT:
    case BYTES_LINE:
        return quick_length((const char *)arguments[0]) + (call->shape.bytes == BYTES_LINE);
    case BYTES_SCANNED:
        return bytes_scanned(call);
    case BYTES_MESSAGES:
        while (result--)
            sum += ((const struct mmsghdr *)arguments[1])[result].msg_len;
        return sum;
    case BYTES_COUNTER:
        return sizeof(uint64_t);
    case BYTES_ASKED:
        return arguments[2];
    default:
        return 1;
    }
}

static PeerWait timed_out(void)
{
    bool polls_children = has_polled_children;
    has_polled_children = false;
    return (PeerWait){polls_children ? SYNC_CHILD_POLL : SYNC_NONE, {OUTCOME_TIMEOUT}};
}

PeerWait wait_in_any_call(OsCall function, long result, Span span)
{
    bool sleeps = function >= OS_CALL_sleep && function <= OS_CALL_thrd_sleep;
    result = plain_result(function, result);
    if ((result == -1 && errno == EINTR) || (function == OS_CALL_sleep && result > 0) ||
        (function == OS_CALL_clock_nanosleep && result == EINTR))
        return (PeerWait){SYNC_SIGNAL, who_signalled(0, span)};
    return sleeps ? timed_out() : (PeerWait){0};
}

static bool needs_all_input(const IoCall *call)
{
    OsCall function = call->function;
    long flags = function == OS_CALL_recv || function == OS_CALL_recvfrom ? call->arguments[3]
                 : function == OS_CALL_recvmsg                            ? call->arguments[2]
                 : function == OS_CALL___recv_chk || function == OS_CALL___recvfrom_chk
                     ? call->arguments[4]
                     : 0;
    return call->stream || flags & MSG_WAITALL;
}

static PeerWait wait_in_transfer(const IoCall *call, long result, uint64_t bytes)
{
    Descriptor *descriptor = call->descriptor;
    IoAction action = call->shape.action;
    bool receives = action == IO_READ || action == IO_ACCEPT;
    if (!is_slow(call->span) && (!receives || (result < 0 && !call->stream)))
        return (PeerWait){0};
    bool has_ended = call->stream ? receives && call->stream->_flags & _IO_EOF_SEEN
                                  : result < 0 || (action == IO_READ && !bytes &&
                                                   !(descriptor->flags & IS_DATAGRAM));
    Readiness got = has_ended               ? GOT_HANG_UP
                    : !receives             ? GOT_ROOM
                    : needs_all_input(call) ? GOT_ALL_INPUT
                                            : GOT_SOME_INPUT;
    PeerWait wait = wait_on_descriptor(call->fd, descriptor, got, call->span);
    if (result < 0 && !call->stream && (errno == EAGAIN || errno == ETIMEDOUT))
        wait.waker = (Waker){OUTCOME_TIMEOUT};
    else if (result < 0 && !call->stream && errno == EINTR)
        return (PeerWait){0};
    else if (action == IO_CONNECT && result == 0 && !(descriptor->flags & IS_REMOTE))
        wait.waker = last_to_stamp(call->out.exact, STAMP_RECEIVED, call->span);
    else if (action == IO_COPY && call->receiving && !outcome_has_waker(wait.waker.outcome))
        wait.waker = who_sent(call->in, call->span, false);
    return wait;
}

static __attribute__((noinline)) void end_connect(IoCall *call, long result)
{
    SocketAddress address;
    if (!socket_read_address(&address, call->arguments[1], (socklen_t)call->arguments[2]))
        return;
    bool goes_on = result == 0 || errno == EINPROGRESS || errno == EALREADY || errno == EISCONN;
    socket_after_connect(call->fd, call->descriptor, &address, !goes_on);
    call->name = call->descriptor->name;
}

PROBE_INLINE void end_stamps(IoCall *call, long result, uint64_t bytes)
{
    stamp_end(call->receiving, call->span.end);
    if (!call->sending)
        return;
    if (call->stream && (long)bytes + call->buffered <= unwritten(call->stream)) {
        stamp_withdraw(call->sending, &call->kept, call->span.start);
    } else if (result < 0 && errno != EINPROGRESS) {
        stamp_end(call->sending, call->span.end);
        stamp_end(call->sending_to_any, call->span.end);
    } else {
        stamp_end_sending(call->sending, call->out.exact, call->span, call->return_address);
        stamp_end_sending(call->sending_to_any, call->out.any, call->span, call->return_address);
    }
}

static void end_lock(IoCall *call, long result, PeerWait *wait)
{
    int command = (int)call->arguments[1];
    bool is_fcntl = call->function == OS_CALL_fcntl || call->function == OS_CALL_fcntl64;
    if (is_fcntl && result >= 0 && (command == F_DUPFD || command == F_DUPFD_CLOEXEC))
        descriptor_duplicated(call->fd, (int)result);
    if (!call->takes_lock || result != 0)
        return;
    Channel file = call->descriptor->in;
    if (call->may_wait)
        *wait = (PeerWait){SYNC_FILE_LOCK, who_closed(file, call->span), call->descriptor->inode,
                           call->name};
    stamp_end(stamp_begin(file, STAMP_SENT, call->span.end, 0), call->span.end);
}

static void end_mapping(const IoCall *call, uintptr_t start)
{
    const long *arguments = call->arguments;
    const Descriptor *file = call->descriptor;
    if (call->function == OS_CALL_mremap) {
        mapping_moved(arguments[0], arguments[1], start, arguments[2]);
    } else if (call->function == OS_CALL_shmat) {
        mapping_attached(start, (int)arguments[0]);
    } else if (call->shape.action != IO_MAP) {
        mappings_changed();
    } else if (arguments[3] & (MAP_FIXED | MAP_SHARED)) {
        mapping_removed(start, arguments[1]);
        if (arguments[3] & MAP_SHARED)
            mapping_added(start, arguments[1],
                          file && file->kind == DESCRIPTOR_FILE
                              ? key_mix(SPACE_MEMORY, file->in) + arguments[5]
                              : key_of(SPACE_MEMORY, own_peer_id(), call->span.start));
    }
}

/* Opening a FIFO waits for its other end, and which file that is shows only afterwards. */
static void meet_at_fifo(const IoCall *call, const Descriptor *fifo, PeerWait *wait)
{
    uint64_t object = fifo->in | 1ULL << 63;
    wake_write((Wake){call->span.start}, SYNC_FIFO_OPEN, object,
               (CallSite){.ip = call->return_address});
    *wait = (PeerWait){SYNC_FIFO_OPEN, .object = object, .name = call->name};
}

static void end_on_path(IoCall *call, long result, bool failed, PeerWait *wait)
{
    const long *arguments = &call->arguments[call->shape.position];
    int folder = call->shape.naming == BY_PATH_AT ? (int)*arguments++ : AT_FDCWD;
    const char *path = (const char *)*arguments;
    /* These two outcomes show that the kernel could read the path. */
    char first;
    if (weft_config->file_access &&
        (!failed || errno == ENOENT ||
         (errno != EFAULT && read_argument(&first, (uintptr_t)path, 1)))) {
        Descriptor *itself = path && *path ? NULL : descriptor_get(folder, call->span.end);
        call->name = itself ? descriptor_name(folder, itself)
                     : path ? name_of_path(folder, path)
                            : 0;
    }
    if (call->shape.action != IO_OPEN || failed)
        return;
    int fd = result_types[call->function] != RESULT_POINTER ? (int)result
             : call->function == OS_CALL_opendir ? descriptor_of_folder((const void *)result)
                                                 : ((const FILE *)result)->_fileno;
    descriptor_forget(fd);
    Descriptor *opened = descriptor_check(fd, call->span.end);
    if (opened)
        opened->name = call->name;
    if (opened && opened->kind == DESCRIPTOR_PIPE)
        meet_at_fifo(call, opened, wait);
}

static PeerWait wait_in_system_v(const IoCall *call, long result)
{
    bool is_semaphore = call->function == OS_CALL_semop || call->function == OS_CALL_semtimedop;
    if (result < 0 && errno != EAGAIN)
        return (PeerWait){0};
    Waker waker = result < 0        ? (Waker){OUTCOME_TIMEOUT}
                  : call->receiving ? who_sent(call->in, call->span, true)
                  : call->sending   ? last_to_stamp(call->out.exact, STAMP_RECEIVED, call->span)
                                    : (Waker){0};
    return (PeerWait){is_semaphore ? SYNC_SEMAPHORE : SYNC_OTHER, waker, (int)call->arguments[0]};
}

static PeerWait wait_for_signal(const IoCall *call, long result)
{
    int number = call->function != OS_CALL_sigwait ? (int)result
                 : result == 0                     ? *(const int *)call->arguments[1]
                                                   : 0;
    if (number > 0)
        return (PeerWait){SYNC_SIGNAL, who_signalled(number, call->span), number};
    if (result == -1 && errno == EAGAIN)
        return (PeerWait){timed_out().kind ?: SYNC_SIGNAL, {OUTCOME_TIMEOUT}};
    return (PeerWait){0};
}

static void end_reaping(const IoCall *call, long result)
{
    const siginfo_t *ended = (const siginfo_t *)call->arguments[2];
    if (result == 0 && (call->function != OS_CALL_waitid || (ended && !ended->si_pid)))
        has_polled_children = true;
}

static PeerWait wait_without_file(const IoCall *call, long result)
{
    IoAction action = call->shape.action;
    if (action == IO_SIGNAL_WAIT)
        return wait_for_signal(call, result);
    if (action == IO_SYSTEM_V)
        return wait_in_system_v(call, result);
    if (action > IO_EPOLL || result < 0)
        return (PeerWait){0};
    if (result == 0)
        return is_slow(call->span) ? timed_out() : (PeerWait){0};
    return action == IO_POLL     ? wait_in_poll(call->arguments, result, call->span)
           : action == IO_SELECT ? wait_in_select(call->arguments, call->span)
                                 : wait_in_epoll(call->arguments, call->span);
}

/* It may have been replaced where no wrapper saw it, and a long call can afford the question. */
static void check_after_long_call(IoCall *call)
{
    if (call->span.end - call->span.start < weft_config->millisecond_ticks ||
        call->shape.action == IO_CLOSE || call->shape.action == IO_COPY)
        return;
    if (descriptor_check(call->fd, call->span.end))
        call->name = descriptor_name(call->fd, call->descriptor);
}

static __attribute__((noinline)) void end_any_call(IoCall *call, long raw_result, PeerWait *wait)
{
    IoAction action = call->shape.action;
    long result = plain_result(call->function, raw_result);
    Descriptor *descriptor = call->descriptor;
    uint64_t bytes = descriptor ? bytes_moved(call, result) : 0;
    bool is_recorded = call->span.end - call->span.start >= weft_config->call_threshold_ticks;

    if (descriptor) {
        if (action == IO_CONNECT && call->may_wait)
            end_connect(call, result);
        else if (is_recorded)
            check_after_long_call(call);
        if (action == IO_LOCK)
            end_lock(call, result, wait);
        else if (call->may_wait && is_recorded)
            *wait = wait_in_transfer(call, result, bytes);
        else if (!call->name && descriptor->kind == DESCRIPTOR_FILE)
            *wait = (PeerWait){SYNC_OTHER, {OUTCOME_OUTSIDE}};
        if (call->stream && descriptor->flags & USES_CHARACTERS && action != IO_CLOSE)
            descriptor->stream_mark = buffer_position(call->stream);
    } else if (call->shape.naming >= BY_PATH) {
        end_on_path(call, raw_result, result < 0, wait);
    } else if (action == IO_REAP) {
        end_reaping(call, result);
    } else if (!io_has_file(call->shape) && is_recorded) {
        *wait = wait_without_file(call, result);
    }
    end_stamps(call, result, bytes);

    if (action == IO_CLOSE)
        io_closed_nothing = result < 0;
    else if (action == IO_ACCEPT && descriptor && result >= 0)
        socket_after_accept((int)result, descriptor, call->span.end);
    else if ((action == IO_MAP || action == IO_UNMAP) && result == 0)
        end_mapping(call, raw_result);
    /* Its first datagram has given it a port. */
    else if (call->sending && descriptor && descriptor->kind == DESCRIPTOR_SOCKET &&
             !descriptor->in)
        socket_identify(call->fd, descriptor, NULL);

    if (call->name)
        count_file_call(call->function, call->name, call->span.start, call->span.end, bytes);
    /* A short call did not wait, unless somebody is seen to have ended it. */
    if (wait->kind && !is_slow(call->span) &&
        !(outcome_has_waker(wait->waker.outcome) && wait->waker.time))
        wait->kind = SYNC_NONE;
}

void io_end(IoCall *call, long result, PeerWait *wait)
{
    if (!call->is_plain || is_slow(call->span))
        end_any_call(call, result, wait);
    else if (call->name)
        count_file_call(call->function, call->name, call->span.start, call->span.end,
                        bytes_moved(call, plain_result(call->function, result)));
}

void io_end_printing(IoCall *call, long result, PeerWait *wait)
{
    call->shape = io_shapes[call->function];
    call->fd = call->stream->_fileno;
    call->out = call->descriptor->out;
    call->receiving = call->sending_to_any = NULL;
    call->takes_lock = false;
    call->may_wait = call->descriptor->kind != DESCRIPTOR_FILE;
    end_any_call(call, result, wait);
}

void peer_wait_write(const PeerWait *wait, Span span, uintptr_t return_address)
{
    SOURCE_WRITE(PeerWaitRecord, API_IO, IO_RECORD_WAIT, wait->kind | wait->waker.outcome << 8,
                 span.start, span.end, return_address, wait->object, wait->name, wait->waker.thread,
                 wait->waker.time, wait->waker.return_address);
}
