#include "probe/gomp/workarounds.h"

#include <stdarg.h>

#include "arch/arch.h"

enum {
    TASKLOOP_COUNTS_UP = 1 << 8,
    TASKLOOP_REDUCES = 1 << 12,
};

/* The schedules as clang's code names them to the runtime. */
enum {
    STATIC = 34,
    DYNAMIC = 35,
    GUIDED = 36,
    RUNTIME = 37,
    ORDERED = 32, /* added to one of those */
};

typedef struct {
    int32_t numbers[4];
    const char *text;
} SourceLocation;

/* LLVM skips the whole loop, so it is begun the way that clang's code would begin it. */
static bool begin_downwards(int schedule, uint64_t start, uint64_t end, int64_t step, va_list rest)
{
    static const SourceLocation nowhere = {.text = ";unknown;unknown;0;0;;"};
    if (start <= end)
        return false;
    bool has_chunk = schedule != RUNTIME && schedule != ORDERED + RUNTIME;
    uint64_t chunk = has_chunk ? va_arg(rest, uint64_t) : 0;
    uint64_t *first = va_arg(rest, uint64_t *), *after_last = va_arg(rest, uint64_t *);
    int (*thread_number)(const SourceLocation *) = llvm_function(ENTRY___kmpc_global_thread_num);
    void (*begin)(const SourceLocation *, int, int, uint64_t, uint64_t, int64_t, uint64_t) =
        llvm_function(ENTRY___kmpc_dispatch_init_8u);
    /* Ordered loops use it too, since their own `next` would first end a chunk that never began. */
    bool (*next)(uint64_t *, uint64_t *) = llvm_function(ENTRY_GOMP_loop_ull_dynamic_next);
    begin(&nowhere, thread_number(&nowhere), schedule, start, end + 1, step, chunk);
    return next(first, after_last);
}

#define DEFINE_LOOP_WORKAROUND(name, schedule) \
    bool workaround_GOMP_loop_ull_##name##_start(bool counts_up, uint64_t start, uint64_t end, \
                                                 int64_t step, ...) \
    { \
        (void)counts_up; \
        va_list rest; \
        va_start(rest, step); \
        bool has_work = begin_downwards(schedule, start, end, step, rest); \
        va_end(rest); \
        return has_work; \
    }
UNSIGNED_LOOPS(DEFINE_LOOP_WORKAROUND)

static void *align_up(void *address, long alignment)
{
    return (char *)address + -(uintptr_t)address % alignment;
}

/* LLVM runs such a task without its private copies, so the body destroys the originals. */
void workaround_GOMP_task(TaskBody *body, void *data, TaskCopier *copy, long size, long alignment,
                          bool may_defer, unsigned flags, void **dependences, int priority,
                          void *detach)
{
    void *own = align_up(__builtin_alloca(size + alignment), alignment);
    copy(own, data);
    __typeof__(&workaround_GOMP_task) run = llvm_function(ENTRY_GOMP_task);
    run(body, own, NULL, size, alignment, may_defer, flags, dependences, priority, detach);
}

/*
 * LLVM miscounts a taskloop that is empty, counts down or starts below zero. So it gets one that
 * counts from 0 by 1, whose tasks each have this ahead of the program's data.
 */
typedef struct {
    uint64_t first, after_last; /* the runtime sets these two, and reads the next */
    void *reductions;
    TaskBody *body;
    TaskCopier *copy;
    void *original;
    long size, alignment;
    uint64_t start, step;
} Chunk;

static void copy_chunk(void *to, void *from)
{
    const Chunk *pattern = from;
    void *data = align_up((Chunk *)to + 1, pattern->alignment);
    if (pattern->copy)
        pattern->copy(data, pattern->original);
    else
        arch_copy(data, pattern->original, pattern->size);
}

static void run_chunk(void *own)
{
    Chunk *chunk = own;
    uint64_t *data = align_up(chunk + 1, chunk->alignment);
    data[0] = chunk->start + chunk->first * chunk->step;
    data[1] = chunk->start + chunk->after_last * chunk->step;
    chunk->body(data);
}

static void run_taskloop(const Chunk *pattern, uint64_t count, unsigned flags,
                         unsigned long division, int priority)
{
    long size = (long)sizeof *pattern + pattern->alignment + pattern->size;
    Chunk *whole = __builtin_alloca(size);
    *whole = *pattern;
    if (flags & TASKLOOP_REDUCES)
        whole->reductions = ((void **)pattern->original)[2];
    Taskloop *run = llvm_function(ENTRY_GOMP_taskloop);
    run(run_chunk, whole, copy_chunk, size, _Alignof(Chunk), flags | TASKLOOP_COUNTS_UP, division,
        priority, 0, count, 1);
}

static uint64_t count_steps(uint64_t low, uint64_t high, uint64_t step)
{
    return low < high ? (high - low - 1) / step + 1 : 0;
}

void workaround_GOMP_taskloop_ull(TaskBody *body, void *data, TaskCopier *copy, long size,
                                  long alignment, unsigned flags, unsigned long division,
                                  int priority, uint64_t start, uint64_t end, uint64_t step)
{
    uint64_t count =
        flags & TASKLOOP_COUNTS_UP ? count_steps(start, end, step) : count_steps(end, start, -step);
    run_taskloop(&(Chunk){0, 0, NULL, body, copy, data, size, alignment, start, step}, count, flags,
                 division, priority);
}

void workaround_GOMP_taskloop(TaskBody *body, void *data, TaskCopier *copy, long size,
                              long alignment, unsigned flags, unsigned long division, int priority,
                              uint64_t start, uint64_t end, uint64_t step)
{
    const uint64_t sign = 1ULL << 63;
    uint64_t count = step < sign ? count_steps(start ^ sign, end ^ sign, step)
                                 : count_steps(end ^ sign, start ^ sign, -step);
    run_taskloop(&(Chunk){0, 0, NULL, body, copy, data, size, alignment, start, step}, count, flags,
                 division, priority);
}
