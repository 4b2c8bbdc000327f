/* Waits on a descriptor: pipes, sockets, eventfd and file locks. */
#include "mechanism.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static void read_word(Link *link)
{
    uint64_t word;
    struct iovec part = {&word, sizeof word};
    ssize_t size = link->plan.variant & 1 ? readv(link->waiter_fd, &part, 1)
                                          : read(link->waiter_fd, &word, sizeof word);
    check(size == sizeof word, "read");
}

static void write_word(Link *link)
{
    uint64_t word = 1;
    struct iovec part = {&word, sizeof word};
    ssize_t size = link->plan.variant & 2 ? writev(link->waker_fd, &part, 1)
                                          : write(link->waker_fd, &word, sizeof word);
    check(size == sizeof word, "write");
}

static void keep_ends(Link *link, const int ends[2])
{
    link->waiter_fd = ends[0];
    link->waker_fd = ends[1];
}

static void create_pipe(Link *link)
{
    int ends[2];
    check(!pipe(ends), "pipe");
    keep_ends(link, ends);
}

const Mechanism by_pipe = {create_pipe, .wait = read_word, write_word};

static char page[1 << 16];

static void fill_pipe(Link *link)
{
    check(write(link->waiter_fd, page, getpagesize()) == getpagesize(), "write");
}

static void drain_pipe(Link *link)
{
    check(read(link->waker_fd, page, getpagesize()) == getpagesize(), "read");
}

static void create_full_pipe(Link *link)
{
    create_pipe(link);
    keep_ends(link, (int[]){link->waker_fd, link->waiter_fd});
    check(fcntl(link->waiter_fd, F_SETPIPE_SZ, getpagesize()) > 0, "F_SETPIPE_SZ");
    fill_pipe(link);
}

const Mechanism by_full_pipe = {create_full_pipe, .wait = fill_pipe, drain_pipe};

static void open_fifo_to_read(Link *link)
{
    check(!mkfifo(link->path, 0600), "mkfifo");
    link->waiter_fd = open(link->path, O_RDONLY | O_NONBLOCK);
    check(!fcntl(link->waiter_fd, F_SETFL, 0), link->path);
}

static void open_fifo_to_write(Link *link)
{
    link->waker_fd = open(link->path, O_WRONLY);
}

const Mechanism by_fifo = {NULL, open_fifo_to_read, open_fifo_to_write, .wait = read_word,
                           write_word};

static void create_eventfd(Link *link)
{
    link->waiter_fd = eventfd(0, 0);
    link->waker_fd = link->plan.variant & 8 ? dup(link->waiter_fd) : link->waiter_fd;
}

static void read_eventfd(Link *link)
{
    if (link->plan.variant & 16)
        check(!eventfd_read(link->waiter_fd, &(eventfd_t){0}), "eventfd_read");
    else
        read_word(link);
}

static void write_eventfd(Link *link)
{
    if (link->plan.variant & 16)
        check(!eventfd_write(link->waker_fd, 1), "eventfd_write");
    else
        write_word(link);
}

const Mechanism by_eventfd = {create_eventfd, .wait = read_eventfd, write_eventfd};

static void receive(Link *link)
{
    uint64_t word;
    struct msghdr message = {.msg_iov = &(struct iovec){&word, sizeof word}, .msg_iovlen = 1};
    if (link->plan.variant & 8)
        read_word(link);
    else if (link->plan.variant & 1)
        check(recvmsg(link->waiter_fd, &message, 0) == sizeof word, "recvmsg");
    else
        check(recv(link->waiter_fd, &word, sizeof word, 0) == sizeof word, "recv");
}

static void transmit(Link *link)
{
    uint64_t word = 1;
    struct msghdr message = {.msg_iov = &(struct iovec){&word, sizeof word}, .msg_iovlen = 1};
    if (link->plan.variant & 8)
        write_word(link);
    else if (link->plan.variant & 2)
        check(sendmsg(link->waker_fd, &message, 0) == sizeof word, "sendmsg");
    else
        check(send(link->waker_fd, &word, sizeof word, 0) == sizeof word, "send");
}

static void create_pair(Link *link, int type)
{
    int ends[2];
    check(!socketpair(AF_UNIX, type, 0, ends), "socketpair");
    keep_ends(link, ends);
}

static void create_stream_pair(Link *link)
{
    create_pair(link, SOCK_STREAM);
}

static void create_datagram_pair(Link *link)
{
    create_pair(link, SOCK_DGRAM);
}

const Mechanism by_stream_pair = {create_stream_pair, .wait = receive, transmit};
const Mechanism by_datagram_pair = {create_datagram_pair, .wait = receive, transmit};

static void name_by_path(Link *link)
{
    struct sockaddr_un *address = (struct sockaddr_un *)&link->address;
    address->sun_family = AF_UNIX;
    snprintf(address->sun_path, sizeof address->sun_path, "%s", link->path);
    link->address_size = sizeof *address;
}

/* The kernel chooses the port. */
static void name_on_loopback(Link *link)
{
    struct sockaddr_in *address = (struct sockaddr_in *)&link->address;
    address->sin_family = AF_INET;
    address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    link->address_size = sizeof *address;
}

static void bind_waiter(Link *link, int type)
{
    struct sockaddr *address = (struct sockaddr *)&link->address;
    link->waiter_fd = socket(address->sa_family, type, 0);
    check(!bind(link->waiter_fd, address, link->address_size), "bind");
    check(!getsockname(link->waiter_fd, address, &link->address_size), "getsockname");
}

static void connect_waker(Link *link)
{
    check(!connect(link->waker_fd, (struct sockaddr *)&link->address, link->address_size),
          "connect");
}

static void listen_for_many(Link *link)
{
    bind_waiter(link, SOCK_STREAM);
    check(!listen(link->waiter_fd, 8), "listen");
}

static void listen_for_one(Link *link)
{
    listen_for_many(link);
    link->must_accept = true;
}

static void connect_stream(Link *link)
{
    link->waker_fd = socket(link->address.ss_family, SOCK_STREAM, 0);
    if (link->address.ss_family == AF_INET)
        setsockopt(link->waker_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connect_waker(link);
}

const Mechanism by_unix_stream = {name_by_path, listen_for_one, connect_stream, .wait = receive,
                                  transmit};
const Mechanism by_tcp = {name_on_loopback, listen_for_one, connect_stream, .wait = receive,
                          transmit};

static void accept_and_close(Link *link)
{
    check(!close(accept(link->waiter_fd, NULL, NULL)), "accept");
}

static void connect_and_close(Link *link)
{
    connect_stream(link);
    close(link->waker_fd);
}

const Mechanism by_tcp_accept = {name_on_loopback, listen_for_many, .wait = accept_and_close,
                                 connect_and_close};

static bool is_connected(const Link *link)
{
    return link->plan.variant & 16;
}

static void bind_datagrams(Link *link)
{
    bind_waiter(link, SOCK_DGRAM);
}

static void open_sender(Link *link)
{
    link->waker_fd = socket(link->address.ss_family, SOCK_DGRAM, 0);
    if (is_connected(link))
        connect_waker(link);
}

static void send_datagram(Link *link)
{
    uint64_t word = 1;
    if (is_connected(link))
        transmit(link);
    else
        check(sendto(link->waker_fd, &word, sizeof word, 0, (struct sockaddr *)&link->address,
                     link->address_size) == sizeof word,
              "sendto");
}

const Mechanism by_unix_datagram = {name_by_path, bind_datagrams, open_sender, .wait = receive,
                                    send_datagram};
const Mechanism by_udp = {name_on_loopback, bind_datagrams, open_sender, .wait = receive,
                          send_datagram};

extern const Mechanism by_flock;

static void set_lock(Link *link, int fd, bool is_locked)
{
    if (link->plan.mechanism == &by_flock) {
        check(!flock(fd, is_locked ? LOCK_EX : LOCK_UN), "flock");
        return;
    }
    /* Classic locks belong to processes, and the kernel takes any cycle of those for a deadlock. */
    bool is_classic = process_of(link->plan.waker) < process_of(link->plan.waiter);
    int command = is_classic ? F_SETLKW : F_OFD_SETLKW;
    check(!fcntl(fd, command, &(struct flock){.l_type = is_locked ? F_WRLCK : F_UNLCK}), "fcntl");
}

static void create_file(Link *link)
{
    link->waiter_fd = open(link->path, O_RDWR | O_CREAT, 0600);
}

static void open_file(Link *link)
{
    link->waker_fd = open(link->path, O_RDWR);
}

static void lock_file(Link *link)
{
    set_lock(link, link->waker_fd, true);
}

static void pass_file_lock(Link *link)
{
    set_lock(link, link->waiter_fd, true);
    set_lock(link, link->waiter_fd, false);
}

static void unlock_file(Link *link)
{
    set_lock(link, link->waker_fd, false);
}

const Mechanism by_flock = {NULL, create_file, open_file, lock_file, pass_file_lock, unlock_file};
const Mechanism by_fcntl = {NULL, create_file, open_file, lock_file, pass_file_lock, unlock_file};
