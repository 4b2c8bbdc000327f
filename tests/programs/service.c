/* A service that does what each line of its input says, and answers "ok". */
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../../examples/mini_nvtx.h"
#include "support.h"

enum {
    RANGE_START = 5,
    RANGE_END = 7,
    NAME_THREAD = 14,
};

static pthread_barrier_t ready;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static FRAME void *wait_for_ever(void *fifo)
{
    pthread_setname_np(pthread_self(), "sleeper");
    nvtxRangePushA("idle all along");
    int fd = open(fifo, O_RDWR);
    pthread_barrier_wait(&ready);
    char byte;
    return (void *)read(fd, &byte, 1);
}

static FRAME void spin_first(long ms)
{
    burn(ms);
}

static FRAME void spin_second(long ms)
{
    burn(ms);
}

static FRAME void *compact_table(void *ms)
{
    pthread_mutex_lock(&table);
    pthread_barrier_wait(&ready);
    usleep((long)ms * 1000);
    pthread_mutex_unlock(&table);
    return NULL;
}

static FRAME void handle_request(long blocked_ms)
{
    pthread_t holder;
    nvtxRangePushA("request");
    pthread_create(&holder, NULL, compact_table, (void *)blocked_ms);
    pthread_barrier_wait(&ready);
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
    nvtxRangePop();
    pthread_join(holder, NULL);
}

static FRAME void go_right(unsigned path, int depth);

/* Each path is another stack. */
static FRAME void go_left(unsigned path, int depth)
{
    if (!depth)
        usleep(50);
    else
        (path & 1 ? go_right : go_left)(path >> 1, depth - 1);
}

static FRAME void go_right(unsigned path, int depth)
{
    if (!depth)
        usleep(51);
    else
        (path & 1 ? go_right : go_left)(path >> 1, depth - 1);
}

static void *be_unlike_any_other(void *value)
{
    char name[64];
    snprintf(name, sizeof name, "only once %ld", (long)value);
    nvtxRangePushA(name);
    CHECK(access(name, F_OK) != 0);
    go_left((long)value, 24);
    nvtxRangePop();
    return NULL;
}

/* Threads, processes, names, files and stacks that never come again. */
static void churn(long count)
{
    static long value;
    for (; count--; value++) {
        pthread_t thread;
        pthread_create(&thread, NULL, be_unlike_any_other, (void *)value);
        pthread_join(thread, NULL);
        if (value % 32 == 0 && fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

static void flood(long count)
{
    while (count--) {
        nvtxRangePushA("quick");
        if (count % 16 == 0)
            CHECK(access("nothing", F_OK) != 0);
        nvtxRangePop();
    }
}

static void *never_rest(void *unused)
{
    for (;;) {
        nvtxRangePushA("restless");
        burn(0.1);
        nvtxRangePop();
    }
    return unused;
}

static void obey(const char *verb, const char *rest)
{
    static uint64_t range;
    long value = atol(rest);
#define IS(word) (strcmp(verb, word) == 0)
    if (IS("push"))
        nvtxRangePushA(rest);
    else if (IS("pop"))
        nvtxRangePop();
    else if (IS("begin"))
        range = ((uint64_t(*)(const char *))mini_nvtx_functions[RANGE_START])(rest);
    else if (IS("end"))
        ((void (*)(uint64_t))mini_nvtx_functions[RANGE_END])(range);
    else if (IS("name"))
        ((void (*)(uint32_t, const char *))mini_nvtx_functions[NAME_THREAD])(gettid(), rest);
    else if (IS("first"))
        spin_first(value);
    else if (IS("second"))
        spin_second(value);
    else if (IS("sleep"))
        usleep(value * 1000);
    else if (IS("request"))
        handle_request(value);
    else if (IS("churn"))
        churn(value);
    else if (IS("flood"))
        flood(value);
    else if (IS("restless"))
        spawn(never_rest, NULL);
    else if (IS("touch"))
        close(creat(rest, 0600));
    else if (IS("crash") && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0)
        raise(SIGSEGV);
}

int main(void)
{
    pthread_t sleeper;
    pthread_barrier_init(&ready, NULL, 2);
    mkfifo("never", 0600);
    pthread_create(&sleeper, NULL, wait_for_ever, "never");
    pthread_barrier_wait(&ready);
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        obey(verb, rest ?: "");
        puts("ok");
        fflush(stdout);
    }
    return 7;
}
