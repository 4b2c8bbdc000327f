/* Programs that confine themselves: by seccomp, by limits on memory, or by locking it. */
#include <seccomp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "filter.h"
#include "support.h"

static void say(const char *text)
{
    CHECK(write(STDOUT_FILENO, text, strlen(text)) > 0);
}

/* Slow calls with a deep stack, and time in user code, by `read` alone. */
FRAME static void copy_and_compute(int source)
{
    static char buffer[2 << 20];
    volatile unsigned char depth[32768];
    depth[0] = 0;
    for (int i = 0; i < 100; i++) {
        CHECK(read(source, buffer, sizeof buffer) > 0);
        for (volatile int j = depth[0]; j < 200000; j = j + 1)
            ;
    }
}

static void allow_only(const int *calls, int all_threads)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    CHECK(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, all_threads) == 0);
    for (; *calls >= 0; calls++)
        CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, *calls, 0) == 0);
    CHECK(seccomp_load(filter) == 0);
}

static const int bare_calls[] = {SYS_read, SYS_write, SYS_exit_group, -1};

static void allow_list(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    allow_only(bare_calls, 0);
    copy_and_compute(zeros);
    say("done\n");
    _exit(0);
}

static _Atomic int started, finished;

static void *keep_copying(void *zeros)
{
    started++;
    copy_and_compute(*(int *)zeros);
    for (finished++; finished;)
        ;
    return NULL;
}

static void all_threads(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 2; i++)
        spawn(keep_copying, &zeros);
    while (started < 2)
        ;
    burn(10);
    allow_only(bare_calls, 1);
    while (finished < 2)
        ;
    say("done\n");
    _exit(0);
}

/* The first argument says by which call. */
static void strict(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    nap(1);
    long way = number(0);
    CHECK((way == 0   ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
           : way == 1 ? syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL)
           : way == 2 ? syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
                      : prctl(PR_SET_TSC, PR_TSC_SIGSEGV)) == 0);
    copy_and_compute(zeros);
    say("done\n");
    syscall(SYS_exit, 0);
}

static void *sleep_briefly(void *unused)
{
    usleep(2000);
    return unused;
}

/* Filters that are refused, or that forbid nothing that weft needs, cost nothing. */
static void lenient(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (void *)8) != 0 && errno == EFAULT);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != 0 && errno == EINVAL);
    filter_call(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    run_threads(2, sleep_briefly, NULL);
    pid_t child = fork();
    sleep_briefly(NULL);
    if (child == 0)
        _exit(0);
    CHECK(exit_status_of(child) == 0);
    burn(100);
}

/* Forbids `socket`, on pain of death if the first argument says so, then runs the others. */
static void launch(void)
{
    filter_call(SYS_socket, number(0) ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM);
    if (number(0))
        filter_call(SYS_prctl, SECCOMP_RET_KILL_PROCESS);
    execv(arguments[1], arguments + 1);
    CHECK(!"exec");
}

static void launch_leniently(void)
{
    filter_call(SYS_reboot, SECCOMP_RET_ERRNO | EPERM);
    execv(arguments[0], arguments);
    CHECK(!"exec");
}

static void shell(void)
{
    filter_call(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    CHECK(system("/bin/echo by system") == 0 && pclose(popen("/bin/echo by popen", "w")) == 0);
}

static long mapped_bytes(void)
{
    char text[64] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return atol(text) * getpagesize();
}

static void print_size(void)
{
    printf("%ld\n", mapped_bytes());
}

static pthread_barrier_t all_there;

static void *meet(void *unused)
{
    usleep(1000);
    pthread_barrier_wait(&all_there);
    pthread_barrier_wait(&all_there);
    return unused;
}

/* As many small threads as the first argument, and then as many MiB as the second. */
static void fill(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&all_there, NULL, number(0) + 1);
    for (long i = 0; i < number(0); i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &small, meet, NULL) == 0);
    }
    pthread_barrier_wait(&all_there);
    CHECK(mmap(NULL, (number(1) << 20) + 1, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED);
    say("fits\n");
}

/* The third argument is the limit. */
static void limit_and_fill(void)
{
    struct rlimit limit = {number(2), number(2)}, found = {0};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0 && getrlimit(RLIMIT_AS, &found) == 0);
    CHECK(memcmp(&limit, &found, sizeof limit) == 0);
    fill();
}

static void limit_by_system_call_and_fill(void)
{
    struct rlimit limit = {number(2), number(2)}, found = {0};
    CHECK(syscall(SYS_prlimit64, 0, RLIMIT_AS, &limit, NULL) == 0);
    CHECK(syscall(SYS_getrlimit, RLIMIT_AS, &found) == 0 && found.rlim_cur == limit.rlim_cur);
    fill();
}

static void lock_and_fill(void)
{
    nap(1);
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    static char page[4096];
    CHECK(madvise((void *)((long)page & -4096L), 4096, MADV_DONTNEED) != 0); /* as it is locked */
    fill();
}

MAIN(MODE(allow_list) MODE(all_threads) MODE(strict) MODE(lenient) MODE(launch)
         MODE(launch_leniently) MODE(shell) MODE(print_size) MODE(fill) MODE(limit_and_fill)
             MODE(limit_by_system_call_and_fill) MODE(lock_and_fill))
