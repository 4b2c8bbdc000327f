/* What the programs of why_generator.py are made of: tasks, and links by which one wakes another.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

enum {
    MOST_TASKS = 64,
    MOST_LINKS = 64,
    /* In the log, a link is an object, and so are the start and the end of each task. */
    START_OF_TASK = 1000,
    END_OF_TASK = 2000,
};

typedef struct Mechanism Mechanism;

/* RETRYING is poll in a loop, with a timeout so short that it mostly expires. */
typedef enum {
    DIRECTLY,
    POLL,
    SELECT,
    EPOLL,
    RETRYING,
} Readiness;

typedef struct {
    const Mechanism *mechanism;
    Readiness readiness;
    int waker, waiter;
    bool joins_processes;
    int variant; /* chooses among calls that do the same */
} LinkPlan;

typedef struct {
    void (*body)(void);
    bool is_process;
} TaskPlan;

/* The generated file defines these. Task 0 is the main thread, and task 1 its first child. */
extern const LinkPlan link_plans[];
extern const TaskPlan task_plans[];
extern const int link_count, tasks_at_gate;
extern const bool has_twin;

/* tasks.c */
void check(bool is_true, const char *what);
void *shared_memory(size_t size);
int64_t now(clockid_t clock);
int this_task(void);
pid_t process_of(int task);
void signal_thread(int task, int number);

void task_start(int task);
void task_join(int task, int variant);
void task_poll(int task, int milliseconds);
/* Opens the task's links, and waits until all others have opened theirs. */
void pass_gate(void);

typedef struct {
    int64_t start, cpu, switches;
} Moment;

Moment moment(void);
void log_compute(const char *function, Moment from);
void log_wait(int object, Moment from);
void log_wake(int object);

/* Expands in place, so that samples land in the generated function itself. */
#define COMPUTE(microseconds) \
    do { \
        Moment from = moment(); \
        while (now(CLOCK_THREAD_CPUTIME_ID) - from.cpu < (microseconds)*1000L) \
            for (volatile int i = 0; i < 50000; i++) { \
            } \
        log_compute(__func__, from); \
    } while (0)

/* links.c */
void links_create(bool is_twin);
void links_open_for_waiting(void);
void links_open_for_waking(void);
void link_wait(int number);
void link_wake(int number);
/* The twin is a forked process with links of its own, at the same addresses and descriptors. */
void twin_use_links(void);
void time_out(int variant, int milliseconds);
