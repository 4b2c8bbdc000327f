/*
 * Uses known amounts of memory and I/O, and plays the kernel's part in a made-up cgroup. It goes on
 * only once the recorder has read what it is to see.
 *
 *     usage amounts | throttled FILE | killed FILE KILLS SIGNAL
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
};

/* Until two readings have begun and ended, so that a whole one lies after this call. */
static void await_reading(const char *path)
{
    int watcher = inotify_init();
    if (inotify_add_watch(watcher, path, IN_CLOSE_NOWRITE | IN_OPEN) < 0)
        exit(2);
    struct inotify_event event;
    for (int closes = 0; closes < 2; closes += (event.mask & IN_CLOSE_NOWRITE) != 0) {
        if (read(watcher, &event, sizeof event) < 0)
            exit(3);
    }
    close(watcher);
}

static void await_own_reading(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", getpid());
    int keeps_inode = open(path, O_PATH);
    await_reading(path);
    close(keeps_inode);
}

__attribute__((noinline)) static char *grow(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)memory)[at] = 1;
    return memory;
}

static void transfer(int reads, int writes)
{
    static char block[MIB];
    int fd = open("/dev/zero", O_RDWR);
    while (reads-- && read(fd, block, MIB) == MIB)
        ;
    while (writes-- && write(fd, block, MIB) == MIB)
        ;
    close(fd);
}

static void use_amounts(void)
{
    await_own_reading();
    char *memory = grow(48 * MIB);
    transfer(5, 3);
    await_own_reading();
    munmap(memory, 48 * MIB);
    if (!fork()) {
        transfer(40, 0);
        await_own_reading();
        exit(0);
    }
    wait(NULL);
    await_own_reading();
}

/* In place, with one write, so that a reader sees all of it or none. */
static void overwrite(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    if (write(fd, text, strlen(text)) < 0)
        exit(4);
    close(fd);
}

static void count_a_kill(const char *path, const char *kills)
{
    char text[64];
    snprintf(text, sizeof text, "oom_kill %s\n", kills);
    await_reading(path);
    await_own_reading();
    grow(40 * MIB);
    await_own_reading();
    overwrite(path, text);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        use_amounts();
    } else if (strcmp(argv[1], "throttled") == 0) {
        await_reading(argv[2]);
        await_own_reading();
        overwrite(argv[2], "nr_periods 17\nnr_throttled 15\nthrottled_usec 31000\n"
                           "throttled_time 31000000\n");
        await_reading(argv[2]);
    } else {
        count_a_kill(argv[2], argv[3]);
        raise(atoi(argv[4]));
    }
}
