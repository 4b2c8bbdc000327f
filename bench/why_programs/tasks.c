/* Starting and joining threads and processes, and the log of what each of them did. */
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_EVENTS = 4096,
    TWIN = 1,
    LONGEST_LIFE_SECONDS = 60,
};

typedef struct {
    int task, object;
    const char *kind, *function;
    int64_t start, end, amount; /* of CPU time, or of times that it blocked */
} Event;

static struct {
    pthread_barrier_t gate;
    pid_t processes[MOST_TASKS];
    pthread_t threads[MOST_TASKS];
    atomic_int event_count;
    Event events[MOST_EVENTS];
} * shared;

static pid_t children[MOST_TASKS];
static pthread_t threads[MOST_TASKS];
static _Thread_local int own_task;

void check(bool is_true, const char *what)
{
    if (is_true)
        return;
    perror(what);
    _exit(1);
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "mmap");
    return memory;
}

int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int this_task(void)
{
    return own_task;
}

pid_t process_of(int task)
{
    return shared->processes[task];
}

void signal_thread(int task, int number)
{
    check(!pthread_kill(shared->threads[task], number), "pthread_kill");
}

Moment moment(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (Moment){now(CLOCK_MONOTONIC), now(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
}

static void log_event(const char *kind, int object, const char *function, int64_t start,
                      int64_t amount)
{
    int index = shared->event_count++;
    check(index < MOST_EVENTS, "the log is full");
    shared->events[index] =
        (Event){own_task, object, kind, function, start, now(CLOCK_MONOTONIC), amount};
}

void log_compute(const char *function, Moment from)
{
    log_event("compute", -1, function, from.start, moment().cpu - from.cpu);
}

void log_wait(int object, Moment from)
{
    log_event("wait", object, "-", from.start, moment().switches - from.switches);
}

void log_wake(int object)
{
    log_event("wake", object, "-", now(CLOCK_MONOTONIC), 0);
}

static void write_log(void)
{
    FILE *file = fopen("log", "w");
    check(file, "log");
    for (const Event *at = shared->events; at < shared->events + shared->event_count; at++)
        fprintf(file, "%d %s %d %s %ld %ld %ld\n", at->task, at->kind, at->object, at->function,
                at->start, at->end, at->amount);
    check(!fclose(file), "log");
}

static void *run_task(void *number)
{
    own_task = (int)(intptr_t)number;
    shared->processes[own_task] = getpid();
    shared->threads[own_task] = pthread_self();
    if (own_task)
        log_event("wait", START_OF_TASK + own_task, "-", 0, 1);
    if (has_twin && own_task == TWIN)
        links_create(true);
    task_plans[own_task].body();
    log_wake(END_OF_TASK + own_task);
    return NULL;
}

void task_start(int task)
{
    void *number = (void *)(intptr_t)task;
    log_wake(START_OF_TASK + task);
    if (!task_plans[task].is_process) {
        check(!pthread_create(&threads[task], NULL, run_task, number), "pthread_create");
        return;
    }
    children[task] = fork();
    check(children[task] >= 0, "fork");
    if (children[task])
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(LONGEST_LIFE_SECONDS);
    run_task(number);
    _exit(0);
}

void task_join(int task, int variant)
{
    Moment from = moment();
    int status = 1;
    siginfo_t ending;
    if (!task_plans[task].is_process)
        status = pthread_join(threads[task], NULL);
    else if (variant % 3 == 0)
        waitpid(children[task], &status, 0);
    else if (variant % 3 == 1)
        wait4(children[task], &status, 0, NULL);
    else if (!waitid(P_PID, children[task], &ending, WEXITED))
        status = ending.si_status;
    check(!status, "a task failed");
    log_wait(END_OF_TASK + task, from);
}

void task_poll(int task, int milliseconds)
{
    Moment from = moment();
    int status = 1;
    while (!waitpid(children[task], &status, WNOHANG))
        usleep(milliseconds * 1000);
    check(!status, "a task failed");
    log_wait(END_OF_TASK + task, from);
}

void pass_gate(void)
{
    links_open_for_waiting();
    pthread_barrier_wait(&shared->gate);
    links_open_for_waking();
    pthread_barrier_wait(&shared->gate);
}

int main(void)
{
    alarm(LONGEST_LIFE_SECONDS);
    shared = shared_memory(sizeof *shared);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->gate, &attributes, tasks_at_gate);
    if (has_twin)
        task_start(TWIN);
    links_create(false);
    run_task(0);
    write_log();
}
