/* Two threads and a child, with known stacks, page faults and waits. Build it without tail calls.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SPIN
#define SPIN spin
#endif
#define NOINLINE __attribute__((noinline))

static volatile long sink;

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

NOINLINE void SPIN(long milliseconds)
{
    for (long end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;) {
        for (int i = 0; i < 200000; i++)
            sink += i;
    }
}

NOINLINE void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        SPIN(15);
}

NOINLINE void touch_pages(int count)
{
    long page = sysconf(_SC_PAGESIZE);
    for (int i = 0; i < count; i++)
        *(volatile char *)mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

NOINLINE void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 3; i++)
        usleep(2000);
    SPIN(15);
    return unused;
}

NOINLINE void in_child(void)
{
    SPIN(30);
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    descend(5);
    touch_pages(2000);
    pthread_join(worker, NULL);
    if (fork())
        wait(NULL);
    else
        in_child();
    return 0;
}
