/* Programs that end badly, or not at all. */
#include "../../examples/mini_nvtx.h"
#include "support.h"

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

FRAME static void take_two(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(second);
}

FRAME static void *right_then_left(void *unused)
{
    take_two(&right, &left);
    return unused;
}

FRAME static void deadlock(void)
{
    pthread_barrier_init(&both, NULL, 2);
    spawn(right_then_left, NULL);
    nvtxRangePushA("stuck");
    take_two(&left, &right);
}

FRAME static void *read_forever(void *unused)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0 && read(ends[0], &byte, 1) == 1);
    return unused;
}

static void sudden(void)
{
    spawn(read_forever, NULL);
    nap(300);
    nvtxRangePushA("open");
    for (int i = 0; i < 1000; i++) {
        nvtxRangePushA("last");
        nvtxRangePop();
    }
    if (number(0))
        raise((int)number(0));
    _exit(7);
}

/* Prints when each range ended, until its input closes. Then it fills any ring many times over. */
static void ticking(void)
{
    spawn(read_forever, NULL);
    announce();
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;) {
        nvtxRangePushA("tick");
        nap(5);
        nvtxRangePop();
        printf("%f\n", seconds_on(CLOCK_MONOTONIC));
        fflush(stdout);
    }
    for (int i = 0; i < 500000; i++) {
        nvtxRangePushA("flood");
        nvtxRangePop();
    }
    CHECK(system("true") == 0);
    puts("unharmed");
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int signal_number)
{
    signals_seen += signal_number != 0;
}

static void count_signals(void)
{
    signal((int)number(0), count_signal);
    announce();
    while (!signals_seen)
        usleep(1000);
    for (int i = 0; i < 30; i++)
        usleep(10000);
    printf("%d\n", signals_seen);
}

MAIN(MODE(deadlock) MODE(sudden) MODE(ticking) MODE(count_signals))
