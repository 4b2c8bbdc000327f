#include "probe/osrt/peer_waits.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "probe/osrt/file_access.h"
#include "probe/osrt/mappings.h"
#include "probe/osrt/signals.h"

enum {
    /* Of the descriptors that a call found ready. With more than these, it hardly waited. */
    MOST_CONSIDERED = 8,
    WATCH_COUNT = 1 << 15,
    WATCHES_IN_ROW = 8,
};

/* What epoll_ctl was told, since epoll_wait gives back only the program's own data. */
typedef struct {
    uint64_t data;
    uint32_t fd_plus_one; /* 0 if the entry is free */
    uint16_t epoll, generation;
} Watch;

static Watch *_Atomic watches;

static Waker who_made_room(const Descriptor *descriptor, Span wait)
{
    Waker receiver = last_to_stamp(descriptor->out.exact, STAMP_RECEIVED, wait);
    return receiver.thread ? receiver : last_to_stamp(descriptor->out.any, STAMP_RECEIVED, wait);
}

static Waker waker_of(const Descriptor *descriptor, Readiness got, Span wait)
{
    if (descriptor->kind == DESCRIPTOR_SIGNALFD)
        return who_signalled(0, wait);
    if (descriptor->kind == DESCRIPTOR_TIMERFD)
        return (Waker){OUTCOME_TIMEOUT};
    if (descriptor->kind == DESCRIPTOR_DEVICE || descriptor->flags & IS_REMOTE)
        return (Waker){OUTCOME_OUTSIDE};
    Waker waker = got == GOT_ROOM      ? who_made_room(descriptor, wait)
                  : got == GOT_HANG_UP ? who_closed(descriptor->in, wait)
                                       : who_sent(descriptor->in, wait, got == GOT_ALL_INPUT);
    if (!waker.thread && descriptor->flags & IS_REACHABLE &&
        !stamp_keep(descriptor->in, STAMP_SENT).thread &&
        (descriptor->flags & IS_DATAGRAM || !who_made_room(descriptor, wait).thread))
        waker.outcome = OUTCOME_NO_PEER;
    return waker;
}

PeerWait wait_on_descriptor(int fd, Descriptor *descriptor, Readiness got, Span wait)
{
    PeerWait found = {sync_kind_of_descriptor(descriptor, got == GOT_ROOM),
                      waker_of(descriptor, got, wait), descriptor->inode,
                      descriptor_name(fd, descriptor)};
    /* Only a signal's handler can have sent from this thread while it waited. */
    if (found.waker.outcome == OUTCOME_WOKEN && found.waker.thread == own_peer_id())
        return (PeerWait){SYNC_SIGNAL, who_signalled(0, wait)};
    return found;
}

/* The first to become ready ended the wait. One of unknown time is taken to have been later. */
static void consider(PeerWait *first, int fd, bool has_input, bool has_hung_up, Span wait)
{
    Descriptor *descriptor = descriptor_get(fd, wait.end);
    if (!descriptor)
        return;
    Readiness got = has_input ? GOT_SOME_INPUT : has_hung_up ? GOT_HANG_UP : GOT_ROOM;
    PeerWait found = wait_on_descriptor(fd, descriptor, got, wait);
    bool is_woken = outcome_has_waker(found.waker.outcome);
    if (!first->kind || (is_woken && !outcome_has_waker(first->waker.outcome)) ||
        (is_woken && found.waker.time - 1 < first->waker.time - 1))
        *first = found;
}

/* These three read only what the kernel has just written. */
PeerWait wait_in_poll(const long *arguments, long result, Span wait)
{
    PeerWait first = {0};
    const struct pollfd *polled = (const struct pollfd *)arguments[0];
    long left = result < MOST_CONSIDERED ? result : MOST_CONSIDERED;
    for (nfds_t i = 0; left && i < (unsigned)arguments[1]; i++) {
        short events = polled[i].revents;
        if (events)
            left--, consider(&first, polled[i].fd, events & (POLLIN | POLLPRI),
                             events & (POLLHUP | POLLRDHUP | POLLERR), wait);
    }
    return first;
}

PeerWait wait_in_select(const long *arguments, Span wait)
{
    PeerWait first = {0};
    int count = (int)arguments[0] < FD_SETSIZE ? (int)arguments[0] : FD_SETSIZE;
    for (int set = 1, left = MOST_CONSIDERED; set <= 2; set++) {
        const unsigned long *ready = (const unsigned long *)arguments[set];
        for (int fd = 0; ready && left && fd < count; fd++) {
            if (ready[fd / 64] >> fd % 64 & 1)
                left--, consider(&first, fd, set == 1, false, wait);
        }
    }
    return first;
}

/* Rust's mio adds watches through a duplicate of the descriptor that it waits on. */
static uint16_t epoll_number(int fd)
{
    const Descriptor *epoll = descriptor_entry(fd, false);
    return epoll && epoll->original ? epoll->original - 1 : (uint32_t)fd;
}

static Watch *watch_row(Watch *all, uint16_t epoll, uint64_t data)
{
    return &all[key_mix(epoll, data) % (WATCH_COUNT / WATCHES_IN_ROW) * WATCHES_IN_ROW];
}

static bool is_current(const Watch *watch)
{
    const Descriptor *descriptor = descriptor_entry((int)watch->fd_plus_one - 1, false);
    return descriptor && descriptor->generation == watch->generation;
}

/* The kernel lists them in the order in which they became ready. */
PeerWait wait_in_epoll(const long *arguments, Span wait)
{
    PeerWait first = {0};
    struct epoll_event event = *(const struct epoll_event *)arguments[1];
    bool has_input = event.events & (EPOLLIN | EPOLLPRI);
    bool has_hung_up = event.events & (EPOLLHUP | EPOLLRDHUP | EPOLLERR);
    uint16_t epoll = epoll_number((int)arguments[0]);
    const Watch *row = watches ? watch_row(watches, epoll, event.data.u64) : NULL;
    for (int i = 0; row && i < WATCHES_IN_ROW; i++) {
        if (row[i].data == event.data.u64 && row[i].epoll == epoll && is_current(&row[i]))
            consider(&first, (int)row[i].fd_plus_one - 1, has_input, has_hung_up, wait);
    }
    if (first.kind)
        return first;
    /* libuv adds watches through io_uring, and like many others it gives them their descriptor. */
    if (event.data.u64 <= INT32_MAX && descriptor_entry(event.data.fd, false))
        consider(&first, event.data.fd, has_input, has_hung_up, wait);
    return outcome_has_waker(first.waker.outcome) ? first : (PeerWait){0};
}

static Watch *all_watches(void)
{
    Watch *all = watches;
    if (all)
        return all;
    Watch *made = weft_map_memory(WATCH_COUNT * sizeof *made);
    if (atomic_compare_exchange_strong(&watches, &all, made))
        return made;
    weft_unmap_memory(made, WATCH_COUNT * sizeof *made);
    return all;
}

static void change_watch(uint16_t epoll, int fd, const struct epoll_event *event, uint64_t now)
{
    Watch *all = all_watches();
    Descriptor *descriptor = all ? descriptor_get(fd, now) : NULL;
    if (!descriptor)
        return;
    Watch *latest = descriptor->watch ? &all[descriptor->watch - 1] : NULL;
    if (latest && latest->epoll == epoll && latest->fd_plus_one == (uint32_t)fd + 1)
        latest->fd_plus_one = 0;
    if (!event)
        return;
    Watch *row = watch_row(all, epoll, event->data.u64), *watch = &row[fd % WATCHES_IN_ROW];
    for (int i = 0; i < WATCHES_IN_ROW && is_current(watch); i++)
        watch = &row[(fd + i) % WATCHES_IN_ROW];
    *watch = (Watch){event->data.u64, (uint32_t)fd + 1, epoll, descriptor->generation};
    descriptor->watch = watch - all + 1;
}

/* A thread that is waiting may get the event before this returns, so the watch is noted first. */
INTERPOSE(int, epoll_ctl, (int epoll, int operation, int fd, struct epoll_event *event))
{
    uint64_t now = source_begin();
    struct epoll_event copy;
    if (now && (operation == EPOLL_CTL_DEL || read_argument(&copy, (uintptr_t)event, sizeof copy)))
        change_watch(epoll_number(epoll), fd, operation == EPOLL_CTL_DEL ? NULL : &copy, now);
    return NEXT(epoll_ctl)(epoll, operation, fd, event);
}
