/* Time that no traced call accounts for: page faults, polling, and one wrapper round all waits. */
#include <poll.h>
#include <sys/mman.h>

#include "support.h"

enum {
    PAGE = 4096,
};

static volatile int is_done;

FRAME static void slow(void)
{
    burn(200);
}

FRAME static void afterwards(void)
{
    burn(100);
}

FRAME static void touch_pages(volatile char *pages, long count)
{
    for (long i = 0; i < count; i++) {
        pages[i * PAGE] = 1;
        for (volatile int spin = 0; spin < 300; spin = spin + 1)
            ;
    }
}

/* 65,536 of them, between two stretches of work that take none. */
static void minor_faults(void)
{
    slow();
    for (int round = 0; round < 16; round++) {
        char *pages =
            mmap(NULL, 4096L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        madvise(pages, 4096L * PAGE, MADV_NOHUGEPAGE);
        touch_pages(pages, 4096);
        munmap(pages, 4096L * PAGE);
    }
    afterwards();
}

static void *work_and_say_so(void *unused)
{
    slow();
    is_done = 1;
    return unused;
}

static void polling(void)
{
    pthread_detach(spawn(work_and_say_so, NULL));
    while (!is_done)
        nap(5);
    afterwards();
}

FRAME static void wait_event(int milliseconds)
{
    poll(NULL, 0, milliseconds);
}

FRAME static void lock_row(void)
{
    wait_event(30);
}

FRAME static void read_client(void)
{
    wait_event(10);
}

static void wrapper(void)
{
    for (int i = 0; i < 5; i++) {
        lock_row();
        read_client();
    }
}

#ifdef _OPENMP
static void region(void)
{
#pragma omp parallel num_threads(2) /* the region */
    burn(100);
}
#else
static void region(void)
{
}
#endif

MAIN(MODE(minor_faults) MODE(polling) MODE(wrapper) MODE(region))
