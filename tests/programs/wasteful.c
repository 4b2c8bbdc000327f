/* wasteful HABIT: a program with one of the habits that `weft analyze` looks for, or none. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 4,
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *sleep_holding_the_lock(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 5; i++) {
        pthread_mutex_lock(&lock);
        usleep(5000);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *spin(void *unused)
{
    while (cpu_seconds() < 0.04)
        for (volatile int i = 0; i < 10000; i++)
            ;
    return unused;
}

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void read_in_pieces(size_t size)
{
    static char piece[65536];
    int fd = open("/dev/zero", O_RDONLY);
    while (cpu_seconds() < 0.4) {
        for (int i = 0; i < 1000; i++) {
            if (read(fd, piece, size) < 0)
                exit(1);
        }
    }
}

int main(int argc, char **argv)
{
    const char *habit = argc > 1 ? argv[1] : "";
    if (strcmp(habit, "contend") == 0) {
        run_threads(sleep_holding_the_lock);
    } else if (strcmp(habit, "crowd") == 0) {
        keep_to_one_cpu();
        run_threads(spin);
    } else {
        read_in_pieces(strcmp(habit, "nibble") == 0 ? 1 : 65536);
    }
    return 0;
}
