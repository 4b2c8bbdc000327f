/* Threads and processes that are short, that take an earlier one's id, or that leave ranges open.
 */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../../examples/mini_nvtx.h"
#include "support.h"

enum {
    RANGE_START = 5, /* the place of nvtxRangeStartA in NVTX's table */
};

static inline __attribute__((always_inline)) void burn_until(double milliseconds)
{
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < milliseconds / 1e3) {
        for (volatile int i = 0; i < 3000; i++)
            ;
    }
}

FRAME static void *briefest(void *unused)
{
    burn_until(0.4);
    return unused;
}

FRAME static void *brief(void *unused)
{
    burn_until(1.6);
    return unused;
}

FRAME static void long_work(void)
{
    burn(300);
}

/* Of about 600 ms, a sixth in `briefest` and a third in `brief`. */
static void short_threads(void)
{
    for (int i = 0; i < 125; i++) {
        run_threads(2, briefest, NULL);
        run_threads(1, brief, NULL);
    }
    long_work();
}

/* About a quarter of the time is the children's. */
static void short_processes(void)
{
    for (int i = 0; i < 250; i++) {
        pid_t child = fork();
        if (child == 0) {
            briefest(NULL);
            _exit(0);
        }
        CHECK(exit_status_of(child) == 0);
    }
    long_work();
}

/* In a pid namespace of our own. */
static void give_out_next(int id)
{
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    CHECK(last && fprintf(last, "%d", id - 1) > 0 && fclose(last) == 0);
}

static volatile long *turn; /* shared with the children */

/* One of weft's own threads may have taken the id first, and then the turn comes again. */
static void *live(void *unused)
{
    if (syscall(SYS_gettid) != 500)
        return unused;
    char name[16];
    snprintf(name, sizeof name, "owner %d", (int)*turn);
    prctl(PR_SET_NAME, name);
    nvtxRangePushA(name);
    burn(20.0 * (double)*turn);
    nap(2);
    nvtxRangePop();
    ++*turn;
    return unused;
}

/* Six in turn, with the pause that is given in milliseconds before the last. */
static void take_turns(void (*run_one)(void))
{
    turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *turn = 1;
    for (int tries = 0; *turn <= 6; tries++) {
        CHECK(tries < 1000);
        nap(*turn == 6 ? number(0) : 1);
        give_out_next(500);
        run_one();
    }
}

static void run_process(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(live(NULL) != NULL);
    CHECK(exit_status_of(child) == 0);
}

static void run_thread(void)
{
    run_threads(1, live, NULL);
}

static void same_pid(void)
{
    take_turns(run_process);
}

static void same_tid(void)
{
    take_turns(run_thread);
}

static void *push(void *unused)
{
    nvtxRangePushA("task");
    nap(5);
    return unused;
}

static void *pop(void *unused)
{
    nvtxRangePop();
    nvtxRangePop();
    return unused;
}

static void unmatched(void)
{
    run_threads(1, push, NULL);
    run_threads(1, pop, NULL);
    pid_t child = fork();
    if (child == 0) {
        nvtxRangePushA("in a child");
        ((long (*)(const char *))mini_nvtx_functions[RANGE_START])("started in a child");
        nap(5);
        _exit(0);
    }
    CHECK(exit_status_of(child) == 0);
    nvtxRangePushA("to the end");
    nap(300);
}

MAIN(MODE(short_threads) MODE(short_processes) MODE(same_pid) MODE(same_tid) MODE(unmatched))
