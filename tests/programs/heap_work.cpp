// Allocations whose number, size and fate are known. The first argument picks what it does.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "../../examples/mini_nvtx.h"

#define SITE extern "C" __attribute__((noipa)) void

// clang declares it only on request.
void operator delete(void *, size_t) noexcept;

constexpr size_t MB = 1000000, PAGE = 4096;

template <typename T> static T *used(T *block)
{
    asm volatile("" : "+r"(block) : : "memory");
    return block;
}

static void *aligned_by_posix(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? nullptr : block;
}

struct alignas(128) Aligned {
    char bytes[1280];
};

// Each allocates 100 blocks, and frees all but the last.
#define FAMILY(name, allocation, release) \
    SITE name() \
    { \
        for (int i = 0; i < 100; i++) { \
            auto block = used(allocation); \
            if (i < 99) \
                release; \
        } \
    }

static char text[1280];

FAMILY(by_malloc, malloc(1280), free(block))
FAMILY(by_calloc, calloc(10, 128), free(block))
FAMILY(by_realloc, realloc(used<void>(nullptr), 1280), free(block))
FAMILY(by_reallocarray, reallocarray(nullptr, 10, 128), free(block))
FAMILY(by_aligned_alloc, aligned_alloc(64, 1280), free(block))
FAMILY(by_memalign, memalign(64, 1280), free(block))
FAMILY(by_valloc, valloc(1280), free(block))
FAMILY(by_posix_memalign, aligned_by_posix(1280), free(block))
FAMILY(by_strdup, strdup(text), free(block))
FAMILY(by_new_array, new char[1280], delete[] block)
FAMILY(by_nothrow_new, new (std::nothrow) char[1280], delete[] block)
FAMILY(by_aligned_new, new Aligned, delete block)
FAMILY(by_sized_delete, operator new(1280), operator delete(block, 1280))

SITE grows_by_realloc()
{
    void *block = nullptr;
    for (size_t size = 1000; size <= 10000; size += 1000)
        block = used(realloc(block, size));
    volatile size_t too_much = SIZE_MAX / 2;
    if (realloc(block, too_much))
        abort();
}

static void *map(size_t pages, int protection = PROT_READ | PROT_WRITE)
{
    return mmap(nullptr, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE maps_and_unmaps_a_part()
{
    used(map(1000, PROT_NONE));
    munmap(used((char *)map(100)) + 16 * PAGE, 32 * PAGE);
}

SITE moves_a_mapping()
{
    used(mremap(map(16), 16 * PAGE, 64 * PAGE, MREMAP_MAYMOVE));
}

SITE makes_the_peak()
{
    free(used(malloc(300 * MB)));
}

static void *handed[1000];

SITE allocates_for_another_thread()
{
    for (void *&block : handed)
        block = malloc(5000);
}

SITE leaks_in_a_child()
{
    used(malloc(7000));
}

SITE allocates_in_a_handler(int)
{
    free(used(malloc(3000)));
}

SITE allocates_on_a_coroutine()
{
    free(used(malloc(4000)));
}

SITE recurses(int depth)
{
    if (depth)
        recurses(depth - 1);
    else
        free(used(malloc(6000)));
    used(text);
}

// The page above its stack cannot be read.
static void run_coroutine()
{
    char stack[32 * PAGE];
    char *guard = (char *)((uintptr_t)(stack + sizeof stack - PAGE) & -PAGE);
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = {stack, 0, (size_t)(guard - stack)};
    inner.uc_link = &outer;
    makecontext(&inner, allocates_on_a_coroutine, 0);
    mprotect(guard, PAGE, PROT_NONE);
    swapcontext(&outer, &inner);
    mprotect(guard, PAGE, PROT_READ | PROT_WRITE);
}

static void family()
{
    memset(text, 'x', sizeof text - 1);
    for (auto site : {by_malloc, by_calloc, by_realloc, by_reallocarray, by_aligned_alloc,
                      by_memalign, by_valloc, by_posix_memalign, by_strdup, by_new_array,
                      by_nothrow_new, by_aligned_new, by_sized_delete, grows_by_realloc,
                      maps_and_unmaps_a_part, moves_a_mapping, makes_the_peak})
        site();
    std::thread(allocates_for_another_thread).join();
    for (void *block : handed)
        free(block);
    signal(SIGUSR1, allocates_in_a_handler);
    raise(SIGUSR1);
    run_coroutine();
    recurses(2000);
    if (!fork()) {
        leaks_in_a_child();
        _exit(0);
    }
    wait(nullptr);
}

SITE churns(int count)
{
    for (int i = 0; i < count; i++)
        used(std::string(99, 'x').data());
}

SITE grows(int count)
{
    for (int i = 0; i < count; i++)
        used(malloc(4000));
}

SITE refaults()
{
    for (int i = 0; i < 4; i++)
        used(std::vector<char>(34 * MB).data());
}

SITE reuses()
{
    for (int i = 0; i < 600; i++)
        free(used(memset(used(malloc(100000)), 1, 100000)));
}

// Its blocks pass between threads, so their addresses do too.
SITE trades(void **slots)
{
    for (unsigned i = 0; i < 20000; i++)
        free(__atomic_exchange_n(&slots[i % 16], malloc(200), __ATOMIC_SEQ_CST));
}

static void trade()
{
    void *slots[16] = {};
    std::thread threads[4];
    for (auto &thread : threads)
        thread = std::thread(trades, slots);
    for (auto &thread : threads)
        thread.join();
    for (void *block : slots)
        free(block);
}

static void throw_from_new()
{
    volatile size_t too_much = SIZE_MAX / 4;
    try {
        handed[0] = used(new char[too_much]); // NOLINT: it throws
    } catch (const std::bad_alloc &) {
        by_new_array();
    }
}

// Each letter is a command, and is echoed when that is done.
static void serve()
{
    for (char letter; read(0, &letter, 1) == 1;) {
        if (letter == 'g')
            grows(1000);
        else if (letter == 'a')
            allocates_for_another_thread();
        else if (letter == 'm')
            by_malloc();
        for (void *block : handed)
            free(letter == 'f' ? block : nullptr);
        if (write(1, &letter, 1) != 1)
            abort();
    }
}

int main(int, char **argv)
{
    std::string mode = argv[1];
    if (mode == "family") {
        family();
    } else if (mode == "patterns") {
        churns(atoi(argv[2]));
        grows(10000);
        refaults();
        reuses();
    } else if (mode == "trade") {
        trade();
    } else if (mode == "throw") {
        throw_from_new();
    } else if (mode == "killed") {
        grows(5000);
        raise(SIGKILL);
    } else if (mode == "serve") {
        serve();
    } else if (mode == "exec") {
        grows(10000);
        execl(argv[0], argv[0], "after_exec", nullptr);
    } else if (mode == "after_exec") {
        grows(5000);
    } else if (mode == "window") {
        grows(1000);
        churns(500);
        nvtxRangePushA("step");
        by_malloc();
        nvtxRangePop();
        by_calloc();
    }
}
