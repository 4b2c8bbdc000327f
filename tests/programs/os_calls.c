/* A call of each sort that is wrapped differently, with results that the test knows. */
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support.h"

static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t pair;
static sem_t token;

static void *hold_for_writing(void *unused)
{
    pthread_rwlock_wrlock(&shared);
    pthread_barrier_wait(&pair);
    nap(100);
    pthread_rwlock_unlock(&shared);
    sem_post(&token);
    return unused;
}

static void files(void)
{
    static volatile size_t size = 7; /* unknown to the compiler, so the fortified forms are used */
    char buffer[64];
    int fd = open("file", O_CREAT | O_RDWR, 0640);
    struct stat status;
    CHECK(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0640);
    CHECK(write(fd, "0123456789\n", 11) == 11 && pread(fd, buffer, size, 2) == 7);
    CHECK(read(-1, buffer, size) == -1 && errno == EBADF);
    CHECK(!fopen("no/such/file", "r"));

    FILE *file = fdopen(fd, "r");
    rewind(file);
    CHECK(getc(file) == '0');
    CHECK(getc(file) == '1' && fread(buffer, 1, size, file) == 7);
    printf("%d %d %d %d %d %d %d %.1f %s\n", 1, 2, 3, 4, 5, 6, 7, 8.5, "nine");
}

static void waiting(void)
{
    int ends[2], word = 0;
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(sendto(ends[0], "abc", 3, 0, NULL, 0) == 3);
    CHECK(poll(&(struct pollfd){ends[1], POLLIN}, 1, 1000) == 1);
    CHECK(munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096) == 0);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, &(struct timespec){0}, NULL, ~0) == -1 &&
          errno == ETIMEDOUT);
    CHECK(syscall(SYS_getpid) == getpid());

    pthread_mutex_t free_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&free_lock);
    pthread_barrier_init(&pair, NULL, 2);
    sem_init(&token, 0, 0);
    pthread_t holder = spawn(hold_for_writing, NULL);
    pthread_barrier_wait(&pair);
    pthread_rwlock_rdlock(&shared);
    sem_wait(&token);
    pthread_join(holder, NULL);
}

static void all(void)
{
    umask(0);
    files();
    waiting();
}

MAIN(MODE(all))
