#include "probe/osrt/io_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/osrt/file_access.h"
#include "probe/osrt/mappings.h"
#include "probe/osrt/signals.h"
#include "probe/osrt/sockets.h"
#include "probe/osrt/wakes.h"

#define RESULT_TYPE(name, result) RESULT_##result,
#define RETURNS_INT(...) RESULT_INT,
static const uint8_t result_types[OS_CALL_COUNT] = {OS_CALLS(RESULT_TYPE, RETURNS_INT)};

static _Thread_local struct {
    bool has_polled_children; /* since it last slept, it found that none had ended */
    bool closed_nothing;      /* its last close failed, as in a loop over all descriptors */
} thread_io;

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

/* Streams */

PROBE_INLINE long unwritten(const FILE *stream)
{
    return stream->_IO_write_ptr - stream->_IO_write_base;
}

static const char *buffer_position(const FILE *stream)
{
    return unwritten(stream) > 0 ? stream->_IO_write_ptr : stream->_IO_read_ptr;
}

/* getc and putc are timed only when they need the kernel. The buffer shows how many others ran. */
static void count_characters(const IoCall *call)
{
    Descriptor *descriptor = call->descriptor;
    const char *mark = descriptor->stream_mark, *position = buffer_position(call->stream);
    descriptor->flags |= USES_CHARACTERS;
    descriptor->stream_mark = NULL;
    OsCall function = call->shape.bytes == BYTES_CHARACTER ? call->function
                      : unwritten(call->stream) > 0        ? OS_CALL_putc
                                                           : OS_CALL_getc;
    if (call->name && mark && mark >= call->stream->_IO_buf_base && mark < position)
        count_unseen_calls(function, call->name, call->span.start, position - mark);
}

/* A word at a time. An aligned word never crosses into another page. */
static size_t quick_length(const char *text)
{
    const uint64_t ones = 0x0101010101010101, *word = (const void *)((uintptr_t)text & -8UL);
    uint64_t bytes = *word | ((1ULL << (uintptr_t)text % 8 * 8) - 1), zeros;
    while (!(zeros = (bytes - ones) & ~bytes & ones << 7))
        bytes = *++word;
    return (const char *)word + __builtin_ctzll(zeros) / 8 - text;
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

/* Before the call */

PROBE_INLINE int descriptor_argument(IoCall *call)
{
    long argument = call->arguments[call->shape.position];
    switch (call->shape.naming) {
    case BY_DESCRIPTOR:
        if (call->shape.action == IO_MAP && call->arguments[3] & MAP_ANONYMOUS)
            return -1;
        return (int)argument;
    case BY_STREAM:
    case BY_STANDARD_STREAM:
        /* fflush takes NULL for all streams. */
        call->stream = call->shape.naming == BY_STREAM        ? (const FILE *)argument ?: stdout
                       : call->shape.position == STDIN_FILENO ? stdin
                                                              : stdout;
        return call->stream ? call->stream->_fileno : -1;
    case BY_FOLDER_STREAM:
        return argument ? descriptor_of_folder((const void *)argument) : -1;
    default:
        return -1;
    }
}

bool io_prepare(IoCall *call)
{
    call->shape = io_shapes[call->function];
    call->descriptor = NULL;
    call->stream = NULL;
    call->name = 0;
    call->fd = io_has_file(call->shape) ? descriptor_argument(call) : -1;
    if (call->fd < 0)
        return false;
    if (unlikely(call->shape.action == IO_CLOSE) && thread_io.closed_nothing) {
        const Descriptor *known = descriptor_entry(call->fd, false);
        if (!known || !(known->kind || known->name))
            return false;
    }
    Descriptor *descriptor = call->descriptor = descriptor_get(call->fd, call->span.start);
    if (!descriptor)
        return true;
    bool was_unnamed = !descriptor->name && weft_config->file_access;
    call->name = descriptor_name(call->fd, descriptor);
    return was_unnamed || descriptor->checked_at == call->span.start;
}

PROBE_INLINE bool has_peer(const Descriptor *descriptor, OsCall function)
{
    return descriptor->kind != DESCRIPTOR_FILE ||
           (function >= OS_CALL_mq_send && function <= OS_CALL_mq_timedreceive);
}

static void begin_receiving(IoCall *call, Channel channel)
{
    call->in = channel;
    call->receiving = stamp_begin(channel, STAMP_RECEIVED, call->span.start, call->return_address);
}

static void begin_sending(IoCall *call, Destination to)
{
    call->out = to;
    if (call->stream)
        call->kept = stamp_keep(to.exact, STAMP_SENT);
    call->sending = stamp_begin(to.exact, STAMP_SENT, call->span.start, call->return_address);
    if (to.any)
        call->sending_to_any =
            stamp_begin(to.any, STAMP_SENT, call->span.start, call->return_address);
}

static __attribute__((noinline)) Destination datagram_destination(IoCall *call)
{
    uintptr_t from = call->function == OS_CALL_sendto ? call->arguments[4] : 0;
    size_t size = (socklen_t)call->arguments[5];
    struct msghdr message;
    if ((call->function == OS_CALL_sendmsg || call->function == OS_CALL_sendmmsg) &&
        read_argument(&message, call->arguments[1], offsetof(struct msghdr, msg_iov))) {
        from = (uintptr_t)message.msg_name;
        size = message.msg_namelen;
    }
    SocketAddress address;
    if (!socket_read_address(&address, from, size))
        return call->descriptor->out;
    Destination to = socket_aim(call->fd, call->descriptor, &address, call->span.start);
    call->name = call->descriptor->name;
    return to;
}

static int source_of_copy(const IoCall *call)
{
    return (int)call->arguments[call->shape.position == 0];
}

/* It is counted under the file that it reads, if that is one. */
static void begin_copy(IoCall *call)
{
    Descriptor *source = descriptor_get(source_of_copy(call), call->span.start);
    if (source && source->kind == DESCRIPTOR_FILE)
        call->name = descriptor_name(source_of_copy(call), source);
    else if (source)
        begin_receiving(call, source->in);
}

static __attribute__((noinline)) void begin_connect(IoCall *call)
{
    SocketAddress address;
    if (socket_read_address(&address, call->arguments[1], (socklen_t)call->arguments[2]))
        begin_sending(call, socket_before_connect(call->descriptor, &address));
}

/* The type of lock that is asked for, as fcntl has them, or -1. */
static int lock_request(IoCall *call)
{
    int command = (int)call->arguments[1];
    if (call->function == OS_CALL_flock) {
        call->may_wait = !(command & (LOCK_NB | LOCK_UN));
        return command & LOCK_UN ? F_UNLCK : command & LOCK_SH ? F_RDLCK : F_WRLCK;
    }
    if (call->function == OS_CALL_lockf || call->function == OS_CALL_lockf64) {
        call->may_wait = command == F_LOCK;
        return command == F_ULOCK ? F_UNLCK : command == F_TEST ? -1 : F_WRLCK;
    }
    short type = -1;
    call->may_wait = command == F_SETLKW || command == F_OFD_SETLKW;
    if (call->may_wait || command == F_SETLK || command == F_OFD_SETLK)
        read_argument(&type, call->arguments[2] + offsetof(struct flock, l_type), sizeof type);
    return type;
}

static void stamp_closed(const IoCall *call)
{
    stamp_end(stamp_begin(call->descriptor->out.exact, STAMP_CLOSED, call->span.start,
                          call->return_address),
              call->span.start);
}

static void begin_lock(IoCall *call)
{
    int type = lock_request(call);
    call->takes_lock = type == F_RDLCK || type == F_WRLCK;
    call->may_wait &= call->takes_lock;
    if (type == F_UNLCK ||
        (type == F_RDLCK && stamp_keep(call->descriptor->in, STAMP_SENT).thread == own_peer_id()))
        stamp_closed(call);
}

static void begin_system_v(IoCall *call)
{
    struct sembuf first = {.sem_op = call->function == OS_CALL_msgsnd ? 1 : -1};
    bool is_semaphore = call->function == OS_CALL_semop || call->function == OS_CALL_semtimedop;
    if (is_semaphore && !read_argument(&first, call->arguments[1], sizeof first))
        return;
    Channel channel = key_of(is_semaphore ? SPACE_SEMAPHORE : SPACE_MESSAGES,
                             (int)call->arguments[0], first.sem_num);
    if (first.sem_op > 0)
        begin_sending(call, (Destination){channel});
    else if (first.sem_op < 0)
        begin_receiving(call, channel);
}

static __attribute__((noinline)) void begin_any_call(IoCall *call)
{
    Descriptor *descriptor = call->descriptor;
    IoAction action = call->shape.action;
    if (!descriptor) {
        if (action == IO_SYSTEM_V)
            begin_system_v(call);
        else if (call->function == OS_CALL_munmap)
            mapping_removed(call->arguments[0], call->arguments[1]);
        return;
    }
    const FILE *stream = call->stream;
    if (stream) {
        call->read_from = stream->_IO_read_ptr;
        call->buffered =
            action == IO_READ ? stream->_IO_read_end - call->read_from : unwritten(stream);
        if (unlikely(descriptor->flags & USES_CHARACTERS || call->shape.bytes == BYTES_CHARACTER))
            count_characters(call);
    }
    switch (action) {
    case IO_READ:
    case IO_ACCEPT:
        if ((call->may_wait = has_peer(descriptor, call->function)))
            begin_receiving(call, descriptor->in);
        break;
    case IO_COPY:
        begin_copy(call);
        __attribute__((fallthrough));
    case IO_WRITE:
    case IO_FLUSH:
        if ((call->may_wait = has_peer(descriptor, call->function)))
            begin_sending(call, descriptor->flags & IS_DATAGRAM ? datagram_destination(call)
                                                                : descriptor->out);
        break;
    case IO_CONNECT:
        if ((call->may_wait = descriptor->kind == DESCRIPTOR_SOCKET))
            begin_connect(call);
        break;
    case IO_SHUTDOWN:
        if ((int)call->arguments[1] != SHUT_RD)
            stamp_closed(call);
        /* It also ends the waits of other threads on this same socket. */
        if ((int)call->arguments[1] != SHUT_WR)
            stamp_end(stamp_begin(descriptor->in, STAMP_CLOSED, call->span.start, 0),
                      call->span.start);
        break;
    case IO_CLOSE:
        descriptor_closes(call->fd, call->span.start, call->return_address);
        descriptor_forget(call->fd);
        break;
    case IO_LOCK:
        begin_lock(call);
        break;
    default:
        break;
    }
}

/* Most calls only move bytes to a file, or to a stream's buffer, and nobody can be waiting for
 * that. */
PROBE_INLINE bool only_needs_counting(const IoCall *call)
{
    const Descriptor *descriptor = call->descriptor;
    IoShape shape = call->shape;
    return descriptor && (shape.action == IO_READ || shape.action == IO_WRITE) &&
           (descriptor->kind == DESCRIPTOR_DEVICE || !has_peer(descriptor, call->function)) &&
           shape.bytes != BYTES_CHARACTER && shape.bytes != BYTES_SCANNED &&
           !(descriptor->flags & USES_CHARACTERS);
}

void io_begin(IoCall *call)
{
    call->receiving = call->sending = call->sending_to_any = NULL;
    call->takes_lock = call->may_wait = false;
    if ((call->is_plain = only_needs_counting(call)))
        call->may_wait = call->descriptor->kind == DESCRIPTOR_DEVICE;
    else
        begin_any_call(call);
}

/* After the call */

static PeerWait timed_out(void)
{
    bool polls_children = thread_io.has_polled_children;
    thread_io.has_polled_children = false;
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
        stamp_withdraw(call->sending, call->kept, call->span.start);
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
    char first;
    if (weft_config->file_access &&
        (!failed || (errno != EFAULT && read_argument(&first, (uintptr_t)path, 1)))) {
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
        thread_io.has_polled_children = true;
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
        thread_io.closed_nothing = result < 0;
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

void peer_wait_write(const PeerWait *wait, Span span, uintptr_t return_address)
{
    SOURCE_WRITE(PeerWaitRecord, API_IO, IO_RECORD_WAIT, wait->kind | wait->waker.outcome << 8,
                 span.start, span.end, return_address, wait->object, wait->name, wait->waker.thread,
                 wait->waker.time, wait->waker.return_address);
}
