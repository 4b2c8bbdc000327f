/* Programs to attach to. Each prints its pid, and then runs until its input ends or it is killed.
 */
#include <alloca.h>
#include <arpa/inet.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "support.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t meeting;

static void start(void *(*function)(void *), const char *name, long argument)
{
    CHECK(pthread_setname_np(spawn(function, (void *)argument), name) == 0);
}

#define START(function, argument) start(function, #function, argument)

static void obey_input(void (*obey)(void))
{
    announce();
    while (getchar() != EOF) {
        obey();
        announce();
    }
}

static FRAME void spin_inner(void)
{
    for (volatile int i = 0; i < 100000; i = i + 1)
        ;
}

static FRAME void *spinner(void *unused)
{
    for (;;)
        spin_inner();
    return unused;
}

/* One thread for each kind of wait. A byte of input lets the holder go, and with it the queuer. */

static FRAME void *reads_socket(void *fd)
{
    CHECK(recv((int)(long)fd, &(char){0}, 1, 0) == 1);
    return NULL;
}

static FRAME void *reads_fifo(void *unused)
{
    CHECK(read(open("fifo", O_RDWR), &(char){0}, 1) == 1);
    return unused;
}

static FRAME void *locks_file(void *unused)
{
    CHECK(flock(open("locked", O_RDONLY), LOCK_EX) == 0);
    return unused;
}

static FRAME void *serves(void *listener)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, (int)(long)listener, &event) == 0);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    return NULL;
}

static sem_t release;

static FRAME void *holder(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&meeting);
    sem_wait(&release);
    pthread_mutex_unlock(&first);
    pause();
    return unused;
}

static FRAME void *queuer(void *unused)
{
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(&first);
    sem_post(&release);
    return unused;
}

static FRAME void *pool_worker(void *unused)
{
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&second);
    for (;;)
        pthread_cond_wait(&work, &second);
    return unused;
}

/* Returns the client's end, and sets `listener`. */
static int connect_to_self(struct sockaddr *address, socklen_t size, int *listener)
{
    int client = socket(address->sa_family, SOCK_STREAM, 0);
    *listener = socket(address->sa_family, SOCK_STREAM, 0);
    CHECK(bind(*listener, address, size) == 0 && listen(*listener, 1) == 0);
    CHECK(getsockname(*listener, address, &size) == 0 && connect(client, address, size) == 0);
    CHECK(accept(*listener, NULL, NULL) >= 0);
    return client;
}

static FRAME void newcomer(void)
{
    burn(40);
    pause();
}

static void let_go(void)
{
    sem_post(&release);
    if (fork() == 0)
        newcomer();
}

static FRAME void assorted(void)
{
    struct sockaddr_in internet = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_un local = {AF_UNIX, "local.sock"};
    int listener;
    start(reads_socket, "reads_unix",
          connect_to_self((struct sockaddr *)&local, sizeof local, &listener));
    start(reads_socket, "reads_tcp",
          connect_to_self((struct sockaddr *)&internet, sizeof internet, &listener));
    START(serves, listener);
    FILE *port = fopen("port", "w");
    CHECK(fprintf(port, "%d", ntohs(internet.sin_port)) > 0 && fclose(port) == 0);
    CHECK(mkfifo("fifo", 0600) == 0 && flock(creat("locked", 0600), LOCK_EX) == 0);
    START(reads_fifo, 0);
    START(locks_file, 0);
    sem_init(&release, 0, 0);
    pthread_barrier_init(&meeting, NULL, 2);
    START(holder, 0);
    START(queuer, 0);
    for (int i = 0; i < 4; i++)
        START(pool_worker, 0);
    START(spinner, 0);
    obey_input(let_go);
}

static FRAME void idle(void)
{
    obey_input(spin_inner);
}

static FRAME void busy(void)
{
    START(spinner, 0);
    idle();
}

static FRAME void *outlives_main(void *unused)
{
    idle();
    return unused;
}

static void without_main(void)
{
    START(outlives_main, 0);
    pthread_exit(NULL);
}

static void undumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    idle();
}

/* Deadlocks, each in a process of its own. */

static FRAME void *takes_both(void *is_reversed)
{
    pthread_mutex_lock(is_reversed ? &second : &first);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(is_reversed ? &first : &second);
    return NULL;
}

static FRAME void crossed_mutexes(void)
{
    pthread_barrier_init(&meeting, NULL, 2);
    START(takes_both, 1);
    takes_both(NULL);
}

static FRAME void locks_twice(void)
{
    pthread_mutex_lock(&first);
    pthread_mutex_lock(&first);
}

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

static FRAME void *reads_table(void *unused)
{
    pthread_rwlock_rdlock(&table);
    return unused;
}

static FRAME void joins_under_lock(void)
{
    pthread_rwlock_wrlock(&table);
    pthread_join(spawn(reads_table, NULL), NULL);
}

static FRAME void never_reads_child(void)
{
    static char output[1 << 20];
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    close(ends[child ? 1 : 0]);
    CHECK(child ? waitpid(child, NULL, 0) > 0 : write(ends[1], output, sizeof output) > 0);
}

/* No cycle, though it hangs: the holder is a thread of the parent's. */
static FRAME void forks_under_lock(void)
{
    pthread_mutex_lock(&first);
    if (fork() == 0)
        pthread_mutex_lock(&first);
    pause();
}

static FRAME void *gives_up_in_time(void *unused)
{
    pthread_mutex_timedlock(&first, &(struct timespec){time(NULL) + 3600, 0});
    return unused;
}

/* Nor is this one. */
static FRAME void joins_with_timeout(void)
{
    pthread_mutex_lock(&first);
    pthread_join(spawn(gives_up_in_time, NULL), NULL);
}

static void deadlocks(void)
{
    void (*const cases[])(void) = {crossed_mutexes,   locks_twice,      joins_under_lock,
                                   never_reads_child, forks_under_lock, joins_with_timeout};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (fork() == 0)
            cases[i]();
    }
    idle();
}

/* Frames that need a frame pointer, over the return addresses that an earlier call has left. */

static FRAME void leaves_addresses(int depth)
{
    char text[64];
    if (depth)
        leaves_addresses(depth - 1);
    CHECK(snprintf(text, sizeof text, "%d", getpid()) > 0);
}

/* A frame that saves no register, as many of libc's are. */
static inline __attribute__((always_inline)) void block_with(volatile char *room)
{
    room[0] = 0;
    pause();
    room[0] = 1;
}

static FRAME void large_frame(void)
{
    volatile char room[3000];
    block_with(room);
}

static FRAME void growing_frame(long size)
{
    block_with(alloca(size));
}

static FRAME void *calls_directly(void *size)
{
    leaves_addresses(20);
    growing_frame((long)size);
    return NULL;
}

static FRAME void *calls_by_pointer(void *size)
{
    void (*volatile fixed)(void) = large_frame, (*volatile growing)(long) = growing_frame;
    leaves_addresses(20);
    size ? growing((long)size) : fixed();
    return NULL;
}

static FRAME void *recurses(void *depth)
{
    volatile char room[200];
    if (depth)
        recurses((char *)depth - 1);
    block_with(room);
    return NULL;
}

static void frames(void)
{
    start(calls_directly, "direct", 3000);
    start(calls_by_pointer, "fixed", 0);
    start(calls_by_pointer, "growing", 3000);
    start(recurses, "deep", 2000);
    idle();
}

/* Counts whatever would show that it has been stopped or signalled. */

static atomic_long disturbances;

static void count_signal(int number)
{
    disturbances += number > 0;
}

static void *is_interruptible(void *kind)
{
    int epoll = epoll_create1(0), ends[2];
    sigset_t none;
    sigemptyset(&none);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0},
                     sizeof(struct timeval)) == 0);
    for (;;) {
        struct epoll_event event;
        long result = (long)kind < 2    ? epoll_wait(epoll, &event, 1, kind ? 1 : -1)
                      : (long)kind == 2 ? sigtimedwait(&none, NULL, &(struct timespec){1, 0})
                                        : recv(ends[0], &event, 1, 0);
        disturbances += result < 0 && errno == EINTR;
        if ((long)kind == 1)
            spin_inner();
    }
}

static void tell_count(void)
{
    printf("%ld ", (long)disturbances);
}

static void counting(void)
{
    for (int number = 1; number < SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART},
                  NULL);
    for (long kind = 0; kind < 4; kind++)
        spawn(is_interruptible, (void *)kind);
    obey_input(tell_count);
}

/* Each thread makes the next and ends, so there is a new one whenever weft looks. */

static FRAME void *relay(void *unused)
{
    pthread_detach(pthread_self());
    spin_inner();
    spawn(relay, NULL);
    return unused;
}

static void churning(void)
{
    spawn(relay, NULL);
    idle();
}

MAIN(MODE(assorted) MODE(idle) MODE(busy) MODE(without_main) MODE(undumpable) MODE(deadlocks)
         MODE(frames) MODE(counting) MODE(churning))
