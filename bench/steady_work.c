/* steady_work steady|changing RATE: work that never ends, for the flight recorder. */
#include "../examples/mini_nvtx.h"
#include "../tests/programs/support.h"

enum {
    TURNS_A_SECOND = 100,
    PATH_BITS = 20,
};

static const char *const names[] = {"parse", "look up", "compute", "store the result"};

/* Calls `work` so many times a second, for ever. */
static void keep_pace(void (*work)(long), long rate)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    for (long done = 0;; nap(1000 / TURNS_A_SECOND)) {
        while ((double)done < (seconds_on(CLOCK_MONOTONIC) - start) * (double)rate)
            work(done++);
    }
}

static void one_range(long count)
{
    nvtxRangePushA(names[count % 4]);
    nvtxRangePop();
}

/* Each bit of `path` chooses a call site, so each path is another stack. */
FRAME static void descend(long path, int depth)
{
    if (!depth) {
        usleep(50);
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        descend(path >> 1, depth - 1);
    }
}

static void *be_new(void *count)
{
    char name[64];
    snprintf(name, sizeof name, "request %ld", (long)count);
    nvtxRangePushA(name);
    CHECK(access(name, F_OK) != 0);
    descend((long)count, PATH_BITS);
    nvtxRangePop();
    return NULL;
}

static void something_new(long count)
{
    if (count % 10)
        be_new((void *)count);
    else
        run_threads(1, be_new, (void *)count);
    if (count % 100 == 0)
        CHECK(system("/bin/true") == 0);
}

int main(int argc __attribute__((unused)), char **argv)
{
    arguments = argv + 2;
    keep_pace(strcmp(argv[1], "steady") == 0 ? one_range : something_new, number(0));
}
