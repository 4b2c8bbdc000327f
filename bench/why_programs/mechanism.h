/* One way for a task to wait until another wakes it. */
#pragma once

#include "program.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    sem_t semaphore;
    atomic_int posted;
} Objects;

/* Links lie in shared memory. Each descriptor is valid only in the task that it is named for. */
typedef struct {
    LinkPlan plan;
    Objects *objects; /* in private memory, unless the link joins processes */
    int waiter_fd, waker_fd, epoll_fd;
    bool must_accept;
    int taken, signal;
    char path[32];
    struct sockaddr_storage address;
    socklen_t address_size;
} Link;

typedef void Step(Link *link);

/* The steps come in this order, and only the last two are required. A lock is used once. */
struct Mechanism {
    Step *create; /* before the tasks start */
    Step *open_waiter, *open_waker;
    Step *hold;
    Step *wait, *wake;
};

/* A deadline that a wait never reaches. */
struct timespec far_off(void);
