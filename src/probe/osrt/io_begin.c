/* Before a call of wire/io_calls.h: finding its file, and leaving stamps for those it may wake. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <unistd.h>

#include "probe/osrt/file_access.h"
#include "probe/osrt/io_calls.h"
#include "probe/osrt/mappings.h"
#include "probe/osrt/sockets.h"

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
        call->stream = stream_named(call->shape, argument);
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
    if (unlikely(call->shape.action == IO_CLOSE) && io_closed_nothing) {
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
    call->sending =
        call->stream
            ? stamp_begin_tentatively(to.exact, call->span.start, call->return_address, &call->kept)
            : stamp_begin(to.exact, STAMP_SENT, call->span.start, call->return_address);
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
