/* Workloads whose profile is known in advance. */
#include <sched.h>
#include <sys/mman.h>

#include "../../examples/mini_nvtx.h"
#include "support.h"

FRAME static void three_parts(void)
{
    burn(30);
}

FRAME static void one_part(void)
{
    burn(10);
}

FRAME static void split(void)
{
    for (long round = number(0); round > 0; round--) {
        three_parts();
        one_part();
    }
}

static inline __attribute__((always_inline)) void spin_until(double cpu_seconds)
{
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < cpu_seconds)
        for (volatile int i = 0; i < 1000; i = i + 1)
            ;
}

FRAME static void early_in_beat(double end)
{
    spin_until(end);
}

FRAME static void late_in_beat(double end)
{
    spin_until(end);
}

/* A loop that keeps exact time: so many microseconds a round, of which a quarter comes first. */
static void beat(void)
{
    double round = (double)number(0) / 1e6, start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < 1000000 / number(0); i++) {
        early_in_beat(start + ((double)i + 0.25) * round);
        late_in_beat(start + ((double)i + 1) * round);
    }
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int wanting;

FRAME static void *want_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "wanter");
    wanting = 1;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

FRAME static void sleep_50_ms(void)
{
    nap(50);
}

FRAME static void waits(void)
{
    pthread_mutex_lock(&lock);
    pthread_t thread = spawn(want_lock, NULL);
    while (!wanting)
        ;
    sleep_50_ms();
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
}

static void *make_ranges(void *unused)
{
    for (long i = number(1) / 2; i > 0; i--) {
        nvtxRangePushA("outer");
        nvtxRangePushA("inner");
        nvtxRangePop();
        nvtxRangePop();
    }
    return unused;
}

static void ranges(void)
{
    run_threads(number(0), make_ranges, NULL);
}

/* One buffer, with texts that differ only at their end, of every length around the cache's limit.
 */
static void reused_name(void)
{
    char name[100];
    for (int length = 1; length < 80; length++) {
        for (int i = 0; i < 4; i++) {
            memset(name, 'n', length);
            name[length - 1] = "aabb"[i];
            name[length] = '\0';
            nvtxRangePushA(name);
            nvtxRangePop();
        }
    }
}

/* Long enough for the high half of a processor's counter to change. Each pop is timed. */
static void slow_ranges(void)
{
    for (int i = 0; i < 100; i++) {
        nvtxRangePushA("slow");
        usleep(22000);
        double before = seconds_on(CLOCK_MONOTONIC_RAW);
        nvtxRangePop();
        printf("%.6f %.6f\n", before, seconds_on(CLOCK_MONOTONIC_RAW));
    }
}

static void deep_ranges(void)
{
    for (long i = 0; i < number(0); i++)
        CHECK(nvtxRangePushA("deep") == i);
    for (long i = number(0); i-- > 0;)
        CHECK(nvtxRangePop() == i);
    CHECK(nvtxRangePop() < 0);
}

FRAME static void inside(void)
{
    burn(15);
    usleep(100);
}

FRAME static void outside(void)
{
    burn(15);
}

static void nested(void)
{
    for (int i = 0; i < 15; i++) {
        nvtxRangePushA("step");
        inside();
        nvtxRangePop();
        outside();
    }
    for (int i = 0; i < 20000; i++) {
        nvtxRangePushA("tight");
        sched_yield();
        nvtxRangePop();
    }
}

FRAME static void at_bottom(void)
{
    burn(400);
    nap(2);
}

FRAME static void descend(long depth)
{
    volatile char locals[160];
    locals[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        at_bottom();
    locals[1] = locals[0];
}

FRAME static void deep(void)
{
    descend(number(0));
}

FRAME static void in_handler(int signal_number)
{
    burn(signal_number * 20);
}

FRAME static void interrupted(void)
{
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
}

FRAME static void read_clock(void)
{
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.2;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int i = 0; i < 10000; i++)
            seconds_on(CLOCK_MONOTONIC);
    }
}

/* Machine code for a countdown loop with a frame pointer, named in a perf map. */
FRAME static void generated(void)
{
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                         0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.3)
        ((void (*)(long))page)(10000000);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx replaced\r\n\n%lx %zx JS:*count down\r\n", (long)page, sizeof code,
            (long)page, sizeof code);
    fclose(map);
    announce();
}

static void *burn_and_sleep(void *unused)
{
    pthread_setname_np(pthread_self(), "rival");
    burn(150);
    nap(100);
    return unused;
}

static void one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    run_threads(2, burn_and_sleep, NULL);
}

static void *idle_in_range(void *unused)
{
    nvtxRangePushA("idle all along");
    pause();
    return unused;
}

static void steps(void)
{
    spawn(idle_in_range, NULL);
    nvtxRangePushA("run");
    for (long i = 0; i < number(0); i++) {
        char name[32];
        snprintf(name, sizeof name, "step %ld", i);
        nvtxRangePushA("prepare");
        nap(10);
        nvtxRangePop();
        nvtxRangePushA("work");
        nvtxRangePushA(name);
        nap(10);
        nvtxRangePop();
        nvtxRangePop();
    }
    nvtxRangePop();
    puts("all steps done");
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* Each stretch of its own work is shorter than a sampling period. */
FRAME static void spawning(void)
{
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4) {
        burn(0.1);
        run_threads(1, do_nothing, NULL);
    }
}

static void quick_steps(void)
{
    for (int i = 0; i < 20000; i++) {
        nvtxRangePushA("work");
        nvtxRangePop();
        nvtxRangePushA("between");
        nvtxRangePop();
    }
}

static void workers(void)
{
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (child == 0) {
            burn(60);
            if (i)
                raise(SIGKILL);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}

static pthread_barrier_t everyone;

static void *meet(void *unused)
{
    nvtxRangePushA("meet");
    pthread_barrier_wait(&everyone);
    nvtxRangePop();
    return unused;
}

static void crowd(void)
{
    pthread_barrier_init(&everyone, NULL, number(0));
    for (long round = number(1); round > 0; round--)
        run_threads(number(0), meet, NULL);
}

MAIN(MODE(split) MODE(beat) MODE(waits) MODE(ranges) MODE(reused_name) MODE(slow_ranges)
         MODE(deep_ranges) MODE(nested) MODE(deep) MODE(interrupted) MODE(read_clock)
             MODE(generated) MODE(one_cpu) MODE(steps) MODE(crowd) MODE(spawning) MODE(quick_steps)
                 MODE(workers))
