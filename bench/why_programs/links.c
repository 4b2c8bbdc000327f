/* The one wrapper that every wait on a link goes through, as in a server's event loop. */
#include "mechanism.h"

#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <unistd.h>

enum {
    FAR_OFF_SECONDS = 100,
    RETRY_MILLISECONDS = 7,
};

static Link *links;
static Objects private_objects[MOST_LINKS];
static int silent_fd; /* is watched beside the others, and is never ready */

static struct timespec after(int64_t milliseconds)
{
    int64_t time = now(CLOCK_REALTIME) + milliseconds * 1000000;
    return (struct timespec){time / 1000000000, time % 1000000000};
}

struct timespec far_off(void)
{
    return after(FAR_OFF_SECONDS * 1000);
}

static void take_step(Step *step, Link *link)
{
    if (step)
        step(link);
}

void links_create(bool is_twin)
{
    links = shared_memory(MOST_LINKS * sizeof *links);
    Objects *shared_objects = shared_memory(sizeof private_objects);
    silent_fd = eventfd(0, 0);
    for (int i = 0; i < link_count; i++) {
        Link *link = &links[i];
        link->plan = link_plans[i];
        if (is_twin)
            link->plan.waiter = link->plan.waker = this_task();
        link->objects = link->plan.joins_processes ? &shared_objects[i] : &private_objects[i];
        snprintf(link->path, sizeof link->path, "%s-%d", is_twin ? "twin" : "link", i);
        take_step(link->plan.mechanism->create, link);
    }
}

void links_open_for_waiting(void)
{
    for (Link *link = links; link < links + link_count; link++) {
        if (link->plan.waiter == this_task())
            take_step(link->plan.mechanism->open_waiter, link);
    }
}

void links_open_for_waking(void)
{
    for (Link *link = links; link < links + link_count; link++) {
        if (link->plan.waker != this_task())
            continue;
        take_step(link->plan.mechanism->open_waker, link);
        take_step(link->plan.mechanism->hold, link);
    }
}

static int epoll_of(int fd)
{
    int epoll_fd = epoll_create1(0);
    /* The data is no descriptor: runtimes keep a pointer there. */
    struct epoll_event event = {EPOLLIN, {.ptr = &silent_fd}};
    check(!epoll_ctl(epoll_fd, EPOLL_CTL_ADD, silent_fd, &event), "epoll_ctl");
    event.data.ptr = &links;
    check(fd == silent_fd || !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
    return epoll_fd;
}

static bool is_ready(Readiness readiness, int fd, int epoll_fd, int milliseconds)
{
    if (readiness == EPOLL)
        return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, milliseconds) > 0;
    if (readiness != SELECT)
        return poll((struct pollfd[]){{silent_fd, POLLIN}, {fd, POLLIN}}, 2, milliseconds) > 0;
    fd_set set;
    FD_ZERO(&set);
    FD_SET(silent_fd, &set);
    FD_SET(fd, &set);
    struct timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
    return select(fd + 1, &set, NULL, NULL, milliseconds < 0 ? NULL : &limit) > 0;
}

/* Returns when the last try began. */
static Moment wait_event(Link *link)
{
    if (link->must_accept) {
        link->waiter_fd = accept(link->waiter_fd, NULL, NULL);
        link->must_accept = false;
    }
    Readiness readiness = link->plan.readiness;
    if (readiness == EPOLL && !link->epoll_fd)
        link->epoll_fd = epoll_of(link->waiter_fd);
    int milliseconds = readiness == RETRYING    ? RETRY_MILLISECONDS
                       : link->plan.variant & 4 ? FAR_OFF_SECONDS * 1000
                                                : -1;
    Moment from = moment();
    while (readiness != DIRECTLY &&
           !is_ready(readiness, link->waiter_fd, link->epoll_fd, milliseconds))
        from = moment();
    link->plan.mechanism->wait(link);
    return from;
}

void link_wait(int number)
{
    log_wait(number, wait_event(&links[number]));
}

void link_wake(int number)
{
    log_wake(number);
    links[number].plan.mechanism->wake(&links[number]);
}

void twin_use_links(void)
{
    for (Link *link = links; link < links + link_count; link++) {
        link->plan.mechanism->wake(link);
        wait_event(link);
        take_step(link->plan.mechanism->hold, link);
    }
}

void time_out(int variant, int milliseconds)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec deadline = after(milliseconds);
    sem_t semaphore;
    int epoll_fd = epoll_of(silent_fd);
    if (variant % 5 == 0) {
        pthread_mutex_lock(&mutex);
        pthread_cond_timedwait(&condition, &mutex, &deadline);
        pthread_mutex_unlock(&mutex);
    } else if (variant % 5 == 4) {
        sem_init(&semaphore, 0, 0);
        sem_timedwait(&semaphore, &deadline);
    } else {
        is_ready((Readiness)(variant % 5), silent_fd, epoll_fd, milliseconds);
    }
    close(epoll_fd);
}
