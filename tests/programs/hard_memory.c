/* Allocators, odd stacks, libraries that vanish, and writes to memory that is weft's. */
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <ucontext.h>

#include "../../examples/mini_nvtx.h"
#include "support.h"

static void *allocate(void *unused)
{
    for (size_t size = 16; size < 4 << 20; size *= 2) {
        char *volatile block = malloc(size);
        block[0] = 1;
        free(block);
    }
    return unused;
}

static void allocating_threads(void)
{
    for (int batch = 0; batch < 15; batch++)
        run_threads(32, allocate, NULL);
    puts("done");
}

static void overflow(void)
{
    char on_stack[16] = "";
    nap(1);
    volatile char *block = malloc(8);
    block[number(0)] = on_stack[0];
    free((void *)block);
}

FRAME static void on_odd_stack(void)
{
    burn(60);
    nap(2);
}

static void run_on_stack(void (*function)(void), char *stack, size_t size)
{
    ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    other.uc_link = &own;
    makecontext(&other, function, 0);
    swapcontext(&own, &other);
}

/* The page above the coroutine's stack cannot be read. */
static void coroutine(void)
{
    enum {
        SIZE = 32 << 10
    };
    char *stack =
        mmap(NULL, SIZE + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + SIZE, 4096, PROT_NONE);
    run_on_stack(on_odd_stack, stack, SIZE);
}

static void *run_coroutine(void *unused)
{
    on_odd_stack();
    coroutine();
    return unused;
}

static void odd_stacks(void)
{
    coroutine();
    pthread_attr_t tiny;
    pthread_attr_init(&tiny);
    pthread_attr_setstacksize(&tiny, PTHREAD_STACK_MIN + 8192);
    pthread_t thread;
    CHECK(pthread_create(&thread, &tiny, run_coroutine, NULL) == 0);
    pthread_join(thread, NULL);
}

static void spawn_true(void)
{
    pid_t child = 0;
    CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    CHECK(exit_status_of(child) == 0);
}

static void spawn_on_small_stack(void)
{
    char *memory = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    run_on_stack(spawn_true, memory + 4096, 4096);
}

static char *neighbour;

static void free_neighbour(void)
{
    nap(1);
    munmap(neighbour, 1 << 20);
    nap(1);
}

/* Memory just above a coroutine's stack goes away between two slow calls. */
static void shrinking_neighbour(void)
{
    enum {
        SIZE = 32 << 10
    };
    char *stack =
        mmap(NULL, SIZE + (1 << 20), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    neighbour = stack + SIZE;
    run_on_stack(free_neighbour, stack, SIZE);
}

static void tiny_signal_stack(void)
{
    char *memory = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = 2048}, NULL);
    burn(50);
}

static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_mutex_lock(second);
    pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
}

static void inversion(void)
{
    static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    lock_both(&locks[0], &locks[1]);
    lock_both(&locks[1], &locks[0]);
}

/* As real-time programs do. Whatever weft has mapped is then paid for in memory. */
static void lock_memory(void)
{
    mlockall(MCL_CURRENT | MCL_FUTURE);
    nap(1);
    FILE *statm = fopen("/proc/self/statm", "r");
    long pages = 0;
    CHECK(fscanf(statm, "%ld", &pages) == 1 && pages * 4096 < 32 << 20);
}

static void call_plugin(const char *path, const char *function)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    if (strcmp(arguments[1], "unlink") == 0)
        unlink(path);
    else if (strcmp(arguments[1], "replace") == 0)
        rename(arguments[2], path);
    ((void (*)(void))dlsym(library, function))();
}

static void plugin(void)
{
    call_plugin(arguments[0], "plugin_work");
}

static void plugin_from_memory(void)
{
    int fd = memfd_create("plugin", 0);
    CHECK(sendfile(fd, open(arguments[0], O_RDONLY), NULL, 1 << 24) > 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    call_plugin(path, "plugin_work");
}

static void sibling(void)
{
    call_plugin(arguments[0], "plugin_open_sibling");
}

/* Writes noise over the start of each of weft's writable mappings. */
static void scribble_once(unsigned *seed, const char *name, size_t length)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned long start, end;
        if (!strstr(line, name) || !strstr(line, " rw-s ") ||
            sscanf(line, "%lx-%lx", &start, &end) != 2)
            continue;
        for (size_t i = 0; i < length && i < end - start; i += 1 + rand_r(seed) % 16)
            ((char *)start)[i] = (char)rand_r(seed);
    }
    fclose(maps);
}

static void scribble(void)
{
    unsigned seed = number(1);
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 1000; i++) {
            nvtxRangePushA("scribbled on");
            nvtxRangePop();
        }
        scribble_once(&seed, arguments[0], 256 << 10);
        nap(25);
    }
    puts("alive");
}

MAIN(MODE(allocating_threads) MODE(overflow) MODE(odd_stacks) MODE(spawn_on_small_stack)
         MODE(shrinking_neighbour) MODE(tiny_signal_stack) MODE(inversion) MODE(lock_memory)
             MODE(plugin) MODE(plugin_from_memory) MODE(sibling) MODE(scribble))
