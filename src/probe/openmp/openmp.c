/*
 * An OMPT tool, which the runtime loads through OMP_TOOL_LIBRARIES. Each callback is declared with
 * no more of its parameters than it reads.
 */
#include "wire/openmp.h"
#include "probe/openmp/ompt.h"
#include "probe/source.h"

#define UNUSED __attribute__((unused))

enum {
    /* Past this many tasks, threads take numbers by the block, so as not to fight over a counter.
     */
    DENSE_TASKS = 4096,
    TASK_BLOCK = 256,
};

static _Atomic uint64_t thread_count, region_count, task_count;

PROBE_INLINE void write_words(OpenmpEvent event, uint32_t value, const uint64_t *words,
                              uint32_t count)
{
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    uint32_t size = sizeof(RecordHeader) + count * sizeof *words;
    RecordHeader *header = source_reserve(writer, API_OPENMP, event, size, value, probe_ticks());
    if (likely(header)) {
        for (uint32_t i = 0; i < count; i++)
            ((uint64_t *)(header + 1))[i] = words[i];
        writer_commit(writer, size);
    }
    writer_leave(writer);
}

#define WRITE(event, value, ...) \
    write_words(event, value, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)

PROBE_INLINE void write_bare(OpenmpEvent event, uint32_t value)
{
    write_words(event, value, NULL, 0);
}

/* Each END follows its BEGIN in OpenmpEvent. */
PROBE_INLINE OpenmpEvent at_endpoint(OpenmpEvent begin, int endpoint)
{
    return begin + (endpoint == OMPT_SCOPE_END);
}

PROBE_INLINE uint64_t id_in(const OmptData *data)
{
    return data ? *data : 0;
}

PROBE_INLINE uint64_t new_task_id(void)
{
    OpenmpScratch *own = THREAD_SCRATCH(OpenmpScratch, API_OPENMP);
    if (unlikely(own->next_task == own->task_limit)) {
        uint64_t block = own->task_limit < DENSE_TASKS ? 1 : TASK_BLOCK;
        own->next_task = atomic_fetch_add_explicit(&task_count, block, memory_order_relaxed);
        own->task_limit = own->next_task + block;
    }
    return ++own->next_task;
}

/*
 * The end of an untied task is reported by whichever thread releases it last. So the thread that
 * ran its last part may return to another task without any callback.
 */
PROBE_INLINE void notice_running(const OmptData *task)
{
    OpenmpScratch *own = THREAD_SCRATCH(OpenmpScratch, API_OPENMP);
    if (own->switched_to && unlikely(own->switched_to != id_in(task))) {
        own->switched_to = 0;
        WRITE(OPENMP_TASK_RUNS, 0, id_in(task));
    }
}

static void on_thread_begin(int type)
{
    uint64_t number = ++thread_count;
    WRITE(OPENMP_THREAD_BEGIN, type, number);
}

static void on_thread_end(void)
{
    write_bare(OPENMP_THREAD_END, 0);
}

static void on_parallel_begin(UNUSED OmptData *task, UNUSED const void *frame, OmptData *region,
                              UNUSED unsigned requested, UNUSED int flags, const void *code)
{
    OpenmpScratch *own = THREAD_SCRATCH(OpenmpScratch, API_OPENMP);
    uintptr_t site = own->next_region_body ? own->next_region_body + 1 : (uintptr_t)code;
    own->next_region_body = 0;
    *region = ++region_count;
    WRITE(OPENMP_PARALLEL_BEGIN, 0, *region, site);
}

static void on_parallel_end(void)
{
    write_bare(OPENMP_PARALLEL_END, 0);
}

static void on_implicit_task(int endpoint, OmptData *region, OmptData *task, unsigned team_size,
                             UNUSED unsigned index, int flags)
{
    if (endpoint == OMPT_SCOPE_END) {
        write_bare(OPENMP_IMPLICIT_END, 0);
        return;
    }
    *task = new_task_id();
    WRITE(OPENMP_IMPLICIT_BEGIN, flags & OMPT_TASK_INITIAL, id_in(region), *task, team_size);
}

static void on_task_create(OmptData *parent, UNUSED const void *frame, OmptData *task, int flags)
{
    notice_running(parent);
    /* The runtime reports a wait for dependences as a task of its own. */
    if (flags & OMPT_TASK_TASKWAIT) {
        write_bare(OPENMP_SYNC_BEGIN, OMPT_SYNC_REGION_TASKWAIT);
        write_bare(OPENMP_WAIT_BEGIN, OMPT_SYNC_REGION_TASKWAIT);
    } else if (flags & OMPT_TASK_EXPLICIT) {
        *task = new_task_id();
        WRITE(OPENMP_TASK_CREATE, 0, *task);
    }
}

static void on_task_schedule(OmptData *prior, int status, OmptData *next)
{
    if (unlikely(status == OMPT_TASKWAIT_COMPLETE)) {
        write_bare(OPENMP_WAIT_END, 0);
        write_bare(OPENMP_SYNC_END, 0);
        return;
    }
    if (next)
        THREAD_SCRATCH(OpenmpScratch, API_OPENMP)->switched_to = *next;
    WRITE(OPENMP_TASK_SCHEDULE, status, id_in(prior), id_in(next));
}

/* A region is gone by the time that its last barrier is reported to have ended. */
static void on_sync_region(int kind, int endpoint, OmptData *region, OmptData *task)
{
    notice_running(task);
    write_bare(at_endpoint(OPENMP_SYNC_BEGIN, endpoint),
               endpoint == OMPT_SCOPE_END ? !region : kind);
}

/* For the wait in that barrier, OpenMP lets a runtime name the region all the same. */
static void on_sync_region_wait(int kind, int endpoint, OmptData *region, OmptData *task)
{
    notice_running(task);
    bool is_last = !region || kind == OMPT_SYNC_REGION_END_OF_PARALLEL;
    write_bare(at_endpoint(OPENMP_WAIT_BEGIN, endpoint),
               endpoint == OMPT_SCOPE_END ? is_last : kind);
}

static void on_work(int kind, int endpoint, UNUSED OmptData *region, OmptData *task, uint64_t count)
{
    notice_running(task);
    if (endpoint == OMPT_SCOPE_END)
        write_bare(OPENMP_WORK_END, kind);
    else
        WRITE(OPENMP_WORK_BEGIN, kind, count);
}

static void on_masked(int endpoint)
{
    write_bare(at_endpoint(OPENMP_MASTER_BEGIN, endpoint), 0);
}

static void on_reduction(UNUSED int kind, int endpoint)
{
    write_bare(at_endpoint(OPENMP_REDUCTION_BEGIN, endpoint), 0);
}

static void on_mutex_acquire(int kind, UNUSED unsigned hint, UNUSED unsigned type, uint64_t lock)
{
    WRITE(OPENMP_MUTEX_ACQUIRE, kind, lock);
}

static void on_mutex_acquired(int kind, uint64_t lock)
{
    WRITE(OPENMP_MUTEX_ACQUIRED, kind, lock);
}

static void on_nest_lock(int endpoint, uint64_t lock)
{
    if (endpoint == OMPT_SCOPE_BEGIN)
        WRITE(OPENMP_MUTEX_ACQUIRED_AGAIN, 0, lock);
}

static void on_mutex_released(int kind, uint64_t lock)
{
    WRITE(OPENMP_MUTEX_RELEASED, kind, lock);
}

static void on_lock_init(int kind, UNUSED unsigned hint, UNUSED unsigned type, uint64_t lock)
{
    WRITE(OPENMP_LOCK_INIT, kind, lock);
}

static void on_lock_destroy(int kind, uint64_t lock)
{
    WRITE(OPENMP_LOCK_DESTROY, kind, lock);
}

static void on_dispatch(UNUSED OmptData *region, UNUSED OmptData *task, int kind)
{
    write_bare(OPENMP_DISPATCH, kind);
}

static void on_cancel(OmptData *task)
{
    WRITE(OPENMP_CANCEL, 0, id_in(task));
}

static void on_flush(void)
{
    write_bare(OPENMP_FLUSH, 0);
}

static int initialize(OmptLookup lookup, UNUSED int initial_device, UNUSED OmptData *tool)
{
    OmptSetCallback set_callback = (OmptSetCallback)lookup("ompt_set_callback");
    if (!set_callback)
        return 0;
#define REGISTER(name, number) \
    UNUSED bool has_##name = set_callback(number, (OmptFunction)on_##name) >= OMPT_SET_SOMETIMES;
    OMPT_CALLBACKS(REGISTER)
    if (!has_dispatch)
        write_bare(OPENMP_NO_DISPATCH, 0);
    return 1;
}

static void finalize(UNUSED OmptData *tool)
{
}

PROBE_EXPORT OmptStartResult *ompt_start_tool(UNUSED unsigned version, UNUSED const char *runtime)
{
    static OmptStartResult result = {initialize, finalize};
    return source_begin() ? &result : NULL;
}
