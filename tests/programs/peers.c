/*
 * One planted wait for each mode, between two processes. `waiter` waits while the other is in
 * `slow`, and then goes on to `afterwards`.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "support.h"

typedef struct {
    pthread_mutex_t mutex;
    sem_t semaphore;
    int futex;
} Shared;

static volatile int *stage;
static int ends[2], side_channel[2];
static char room[1 << 20];
static struct sockaddr_un unix_name = {AF_UNIX, "listener"};
static struct sockaddr_in port = {AF_INET};

static int is(const char *mode)
{
    return strcmp(arguments[0], mode) == 0;
}

static void reach(int wanted)
{
    while (*stage < wanted)
        usleep(200);
}

static void meet_waiter(void)
{
    if (!*stage)
        *stage = 1;
    reach(2);
}

FRAME static void slow(void)
{
    meet_waiter();
    burn(80);
}

FRAME static void afterwards(void)
{
    burn(20);
}

/* Each process has it at an address of its own. */
static Shared *map_shared(int pages_before)
{
    int fd = open("shared", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(fd, 1 << 20) == 0);
    size_t before = (size_t)pages_before * getpagesize();
    char *start = mmap(NULL, before + sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                       4L * getpagesize() - (long)before);
    CHECK(start != MAP_FAILED);
    return (Shared *)(start + before);
}

typedef union {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} Control;

/* Sends `fd`, or with -1 receives one. */
static int pass(int socket, int fd)
{
    Control control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec byte = {room, 1};
    struct msghdr message = {NULL, 0, &byte, 1, &control, sizeof control};
    CHECK((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) == 1);
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

static int connected(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(fd, (struct sockaddr *)&unix_name, sizeof unix_name) == 0);
    return fd;
}

static inline __attribute__((always_inline)) void lock_file(short type)
{
    CHECK(fcntl(open("lock", O_RDWR | O_CREAT, 0600), F_OFD_SETLKW, &(struct flock){type}) == 0);
}

static void peer(void)
{
    int fd = is("passed_eventfd") ? pass(side_channel[1], -1) : ends[1];
    if (is("second_of_three_connections"))
        connected(), fd = connected(), connected();
    Shared *shared = map_shared(3);
    if (is("shared_mutex"))
        pthread_mutex_lock(&shared->mutex);
    if (is("lock_and_exit"))
        lock_file(F_WRLCK);
    if (is("flock_and_close"))
        CHECK(flock(fd = open("lock", O_RDWR | O_CREAT, 0600), LOCK_EX) == 0);
    FILE *stream = is("flush_at_exit") ? fdopen(fd, "w") : NULL;
    if (stream) {
        meet_waiter();
        burn(5);
        fputs("this stays in the buffer", stream);
    }

    /* The first gives it a buffer, in which the second seems likely to fit. */
    FILE *printed = is("long_printf") ? fdopen(fd, "w") : NULL;
    if (printed)
        fprintf(printed, "%d", fd);

    slow();
    if (is("lock_and_exit") || is("flush_at_exit") || is("polled_child"))
        exit(0);
    if (is("flock_and_close"))
        close(fd);
    else if (is("shared_mutex"))
        pthread_mutex_unlock(&shared->mutex);
    else if (is("shared_semaphore"))
        sem_post(&shared->semaphore);
    else if (is("shared_futex"))
        shared->futex = 1, syscall(SYS_futex, &shared->futex, FUTEX_WAKE, 1);
    else if (is("system_v"))
        semop(ends[0], &(struct sembuf){0, 1}, 1);
    else if (is("latch"))
        kill(getppid(), SIGURG);
    else if (is("handler_signals_itself"))
        kill(getppid(), SIGUSR1);
    else if (is("full_socket"))
        CHECK(read(fd, room, sizeof room) > 0);
    else if (is("unconnected_udp"))
        sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, 0, (struct sockaddr *)&port, sizeof port);
    else if (is("fifo_open"))
        open("fifo", O_WRONLY);
    else if (is("accept"))
        connected();
    else if (printed)
        fprintf(printed, "%20000d", fd);
    else
        CHECK(write(fd, &(uint64_t){1}, 8) == 8);
    reach(3);
    exit(0);
}

/* As mio does: through a duplicate, and with data that says nothing of the descriptor. */
static void wait_in_epoll(int fd)
{
    int epoll = epoll_create1(0), duplicate = fcntl(epoll, F_DUPFD_CLOEXEC, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = room}};
    CHECK(epoll_ctl(duplicate, EPOLL_CTL_ADD, fd, &event) == 0);
    *stage = 2;
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
}

static int replaced_unseen(void)
{
    int fd = open("/dev/null", O_RDONLY);
    CHECK(read(fd, room, 1) == 0);
    /* libc's own function, which no preloaded library can stand in for when it is asked for so. */
    int (*plain_dup2)(int, int) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dup2");
    CHECK(plain_dup2(ends[0], fd) == fd);
    return fd;
}

FRAME static void waiter(pid_t child, Shared *shared)
{
    int fd = is("replaced") ? replaced_unseen() : ends[0];
    if (is("second_of_three_connections"))
        accept(ends[0], NULL, NULL), fd = accept(ends[0], NULL, NULL);
    while (is("full_socket") && send(fd, room, 4096, MSG_DONTWAIT) > 0)
        ;
    if (is("latch") || is("passed_eventfd")) {
        wait_in_epoll(fd);
        return;
    }
    *stage = 2;
    if (is("lock_and_exit"))
        lock_file(F_RDLCK);
    else if (is("flock_and_close"))
        CHECK(flock(open("lock", O_RDWR), LOCK_EX) == 0);
    else if (is("shared_mutex"))
        pthread_mutex_lock(&shared->mutex);
    else if (is("shared_semaphore"))
        sem_wait(&shared->semaphore);
    else if (is("shared_futex"))
        syscall(SYS_futex, &shared->futex, FUTEX_WAIT, 0, NULL);
    else if (is("system_v"))
        semop(fd, &(struct sembuf){0, -1}, 1), semctl(fd, 0, IPC_RMID);
    else if (is("handler_signals_itself"))
        CHECK(poll(NULL, 0, -1) == -1);
    else if (is("full_socket"))
        CHECK(write(fd, room, 1) == 1);
    else if (is("fifo_open"))
        CHECK(open("fifo", O_RDONLY) >= 0);
    else if (is("accept"))
        CHECK(accept(fd, NULL, NULL) >= 0);
    else if (!is("polled_child"))
        CHECK(read(fd, room, 8) > 0);
    while (is("polled_child") && waitpid(child, NULL, WNOHANG) == 0)
        usleep(5000);
    __asm__ volatile("");
}

static void set_own_latch(int number)
{
    (void)number;
    kill(getpid(), SIGURG);
}

static void set_up(Shared *shared)
{
    signal(SIGUSR1, set_own_latch);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);
    sem_init(&shared->semaphore, 1, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, side_channel) == 0);
    CHECK((is("flush_at_exit") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    socklen_t size = sizeof port;
    port.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (is("latch"))
        ends[0] = signalfd(-1, &urgent, 0);
    if (is("system_v"))
        ends[0] = semget(IPC_PRIVATE, 1, 0600);
    if (is("fifo_open"))
        CHECK(mkfifo("fifo", 0600) == 0);
    if (is("unconnected_udp"))
        CHECK(bind(ends[0] = socket(AF_INET, SOCK_DGRAM, 0), (struct sockaddr *)&port, size) == 0 &&
              getsockname(ends[0], (struct sockaddr *)&port, &size) == 0);
    if (is("accept") || is("second_of_three_connections"))
        CHECK(bind(ends[0] = socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&unix_name,
                   sizeof unix_name) == 0 &&
              listen(ends[0], 8) == 0);
}

static void pair(void)
{
    stage = mmap(NULL, sizeof *stage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Shared *shared = map_shared(0);
    set_up(shared);
    pid_t child = fork();
    if (!child)
        peer();
    if (is("passed_eventfd"))
        pass(side_channel[0], ends[0] = eventfd(0, 0));
    reach(1);
    waiter(child, shared);
    *stage = 3;
    afterwards();
    waitpid(child, NULL, 0);
}

/* More files than a thread has tallies for, each written in turn by calls that are all quick. */
static void quick_calls(void)
{
    enum {
        FILES = 100,
        ROUNDS = 300
    };
    FILE *files[FILES];
    CHECK(mkdir("out", 0700) == 0 && chdir("out") == 0);
    for (int i = 0; i < FILES; i++) {
        snprintf(room, sizeof room, "%d", i);
        files[i] = fopen(room, "w");
    }
    for (int i = 0; i < FILES * ROUNDS; i++)
        fwrite(room, 3, 5, files[i % FILES]);
    FILE *characters = fopen("../characters", "w");
    for (int i = 0; i < 10000; i++)
        putc('x', characters);
    fclose(characters);
    FILE *lines = fopen("../lines", "w+");
    for (int i = 0; i < 1000; i++) {
        memset(room, 'x', i);
        room[i] = '\0';
        fputs(room, lines);
        fprintf(lines, "%*d\n", i + 1, 0);
    }
    rewind(lines);
    char *line = NULL;
    size_t line_room = 0;
    for (int i = 0; i < 500; i++)
        CHECK(fgets(room, sizeof room, lines) && getdelim(&line, &line_room, '\n', lines) > 0);
    int fd = openat(open("..", O_RDONLY), "token=hunter2", O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 1000; i++)
        CHECK(pwrite(fd, "the payload", 11, 0) == 11);
    /* What it has counted must not be lost with it. */
    raise(SIGKILL);
}

/* The wrappers look at these arguments before the kernel does. */
static void bad_pointers(void)
{
    int udp = socket(AF_INET, SOCK_DGRAM, 0), epoll = epoll_create1(0);
    socklen_t size = sizeof port;
    port.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(bind(udp, (struct sockaddr *)&port, size) == 0);
    CHECK(getsockname(udp, (struct sockaddr *)&port, &size) == 0);
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(sendto(udp, "x", 1, 0, memcpy(page, &port, size), size) == 1 && munmap(page, 1) == 0);
#define FAULTS(call) CHECK((call) == -1 && errno == EFAULT)
    FAULTS(sendto(udp, "x", 1, 0, page, size));
    FAULTS(sendmsg(udp, page, 0));
    FAULTS(connect(udp, page, size));
    FAULTS(epoll_ctl(epoll, EPOLL_CTL_ADD, udp, page));
    FAULTS(fcntl(open(".", O_RDONLY), F_SETLKW, page));
    FAULTS(open(page, O_RDONLY));
    FAULTS(poll(page, 1, 0));
    char *words[] = {"true", NULL}, *bad_words[] = {page, NULL};
    FAULTS(execve(page, words, environ));
    FAULTS(execve("/bin/true", page, environ));
    FAULTS(execve("/bin/true", words, page));
    FAULTS(execve("/bin/true", words, bad_words));
    FAULTS(fexecve(open("/bin/true", O_RDONLY), bad_words, environ));
    FAULTS(syscall(SYS_execve, page, words, environ));
    printf("the next descriptor is %d\n", eventfd_write(eventfd(0, 0), 1) + dup(0));
}

FRAME static void time_out(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    struct timeval patience = {.tv_usec = 60000};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    CHECK(read(ends[0], room, 1) == -1 && errno == EAGAIN);
    CHECK(
        syscall(SYS_futex, &ends[0], FUTEX_WAIT_PRIVATE, ends[0], &(struct timespec){0, 60000000}));
}

static void *wake_main(void *semaphore)
{
    burn(80);
    /* The thread that it wakes takes the CPU at once, and ends the process. */
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    sem_post(semaphore);
    for (;;)
        pause();
}

static void exit_when_woken(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    spawn(wake_main, &semaphore);
    sem_wait(&semaphore);
    _exit(0);
}

MAIN(MODE(exit_when_woken) MODE(pair) MODE(quick_calls) MODE(bad_pointers) MODE(time_out))
