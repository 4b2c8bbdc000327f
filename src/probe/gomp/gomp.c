/*
 * GCC's runtime has no OMPT, so this sends its entry points to LLVM's. Preloading that would be
 * simpler, but would override a program's own copy, and would split a program that needs a function
 * which only GCC's has between two runtimes. So the first OpenMP call decides for its process.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>

#include "probe/gomp/imports.h"
#include "probe/gomp/own_runtime.h"
#include "probe/gomp/workarounds.h"
#include "probe/lookup.h"
#include "probe/source.h"
#include "wire/openmp.h"

#define UNUSED __attribute__((unused))

#define ENTRY(name) [ENTRY_##name] = #name,
static const char *const names[] = {SAFE_ENTRIES UNSAFE_CONSTRUCTS(GOMP_ENTRY) LLVM_ENTRIES};
#undef ENTRY

static void *_Atomic targets[ENTRY_COUNT];

/* The handle of LLVM's runtime, or one of these. */
#define UNDECIDED NULL
#define PROGRAMS_OWN ((void *)1)
static void *_Atomic runtime;

static bool needs_gcc(const char *name)
{
    if (!text_after(name, "GOMP_") && !text_after(name, "omp_"))
        return false;
    /* LLVM's runtime hangs after a few cancelled loops, which needs OMP_CANCELLATION. */
    if (text_equal(name, "GOMP_cancel"))
        return ((int (*)(void))NEXT_ADDRESS(omp_get_cancellation))();
    for (int i = 0; i < END_OF_SAFE_ENTRIES; i++) {
        if (text_equal(name, names[i]))
            return false;
    }
    return !text_after(name, "GOMP_PLUGIN_");
}

static const char *libomp_path(void)
{
    for (const char *at = weft_config->variables; *at; at += text_length(at, SIZE_MAX) + 1) {
        const char *path = text_after(at, LIBOMP_VARIABLE "=");
        if (path)
            return path;
    }
    return NULL;
}

/*
 * With OMP_PROC_BIND, GCC's runtime pinned this thread to one CPU as it was loaded. LLVM's runtime
 * would take that CPU for the only one that it may use.
 */
static void undo_pinning(void)
{
    int (*count_places)(void) = NEXT_ADDRESS(omp_get_num_places);
    int (*count_cpus)(int) = NEXT_ADDRESS(omp_get_place_num_procs);
    void (*list_cpus)(int, int *) = NEXT_ADDRESS(omp_get_place_proc_ids);
    enum {
        MAX_CPUS = 8192
    };
    static int cpus[MAX_CPUS];
    static uint64_t mask[MAX_CPUS / 64];
    int places = count_places();
    for (int place = 0; place < places; place++) {
        int count = count_cpus(place);
        if (count > MAX_CPUS)
            return;
        list_cpus(place, cpus);
        for (int i = 0; i < count; i++)
            mask[cpus[i] % MAX_CPUS / 64] |= 1ULL << cpus[i] % 64;
    }
    if (places > 0)
        system_call(SYS_sched_setaffinity, 0, sizeof mask, mask);
}

static void tell(OpenmpEvent event, const char *function)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    uint8_t slot = name_slot(writer, function, false);
    if (source_reserve(writer, API_OPENMP, event, sizeof(RecordHeader), slot, probe_ticks()))
        writer_commit(writer, sizeof(RecordHeader));
    writer_leave(writer);
}

static void *choose_runtime(void)
{
    bool is_recorded = source_begin();
    const char *path = is_recorded ? libomp_path() : NULL;
    /* Code that only looks for OpenMP has found it here, and must get answers from somewhere. */
    if (!next_definition("omp_get_thread_num")) {
        void *loaded = dlopen(path ?: "libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
        return loaded && path ? loaded : PROGRAMS_OWN;
    }
    if (!path || next_definition("__kmpc_fork_call"))
        return PROGRAMS_OWN;

    const char *obstacle = find_import(needs_gcc);
    void *llvm = obstacle ? NULL : dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!llvm) {
        tell(OPENMP_KEPT_ON_GCC, obstacle);
        return PROGRAMS_OWN;
    }
    undo_pinning();
    /* LLVM's runtime prints warnings that GCC's does not, such as for omp_set_nested. */
    void (*silence)(void) = dlsym(llvm, "kmp_set_warnings_off");
    if (silence)
        silence();
    tell(OPENMP_RAN_ON_LLVM, NULL);
    return llvm;
}

static __attribute__((noinline)) void *find_target(Entry entry, uintptr_t caller)
{
    uint64_t key = (uint64_t)caller * ENTRY_COUNT + entry;
    void *target = remembered_function(key);
    if (target)
        return target;
    int saved_errno = errno;
    /* No lock, since dlopen takes one that a constructor may hold. The first answer stands. */
    if (runtime == UNDECIDED)
        atomic_compare_exchange_strong(&runtime, &(void *){UNDECIDED}, choose_runtime());
    target = runtime == PROGRAMS_OWN ? NULL : dlsym(runtime, names[entry]);
    targets[entry] = target = target ?: dlsym(RTLD_NEXT, names[entry]);
    /* Out of the global scope, as under Python, the answer depends on who calls. */
    if (!target)
        target = find_own_function(names[entry], caller, key);
    dlerror();
    errno = saved_errno;
    return target;
}

#define TARGET_OF(entry) \
    (atomic_load_explicit(&targets[entry], memory_order_acquire) \
         ?: find_target(entry, ARCH_FORWARDED_CALLER()))

void *llvm_function(Entry entry)
{
    return atomic_load_explicit(&targets[entry], memory_order_acquire) ?: find_target(entry, 0);
}

#define FORWARD_REGION_START(name) \
    void *choose_GOMP_##name(uintptr_t body) \
    { \
        THREAD_SCRATCH(OpenmpScratch, API_OPENMP)->next_region_body = body; \
        return TARGET_OF(ENTRY_GOMP_##name); \
    } \
    ARCH_DEFINE_FORWARDER(GOMP_##name, choose_GOMP_##name)
REGION_STARTS(FORWARD_REGION_START)

#define FORWARD_OR_WORK_AROUND(name, parameters, is_affected) \
    void *choose_##name parameters \
    { \
        void *target = TARGET_OF(ENTRY_##name); \
        return (is_affected) && runtime != PROGRAMS_OWN ? (void *)workaround_##name : target; \
    } \
    ARCH_DEFINE_FORWARDER(name, choose_##name)

#define FORWARD_UNSIGNED_LOOP(name, schedule) \
    FORWARD_OR_WORK_AROUND(GOMP_loop_ull_##name##_start, (bool counts_up), !counts_up)
UNSIGNED_LOOPS(FORWARD_UNSIGNED_LOOP)
FORWARD_OR_WORK_AROUND(GOMP_task,
                       (UNUSED TaskBody * body, UNUSED void *data, TaskCopier *copy,
                        UNUSED long size, UNUSED long alignment, bool may_defer),
                       copy && !may_defer)
FORWARD_OR_WORK_AROUND(GOMP_taskloop, (void), true)
FORWARD_OR_WORK_AROUND(GOMP_taskloop_ull, (void), true)

#define ENTRY(name) \
    void *choose_##name(void) \
    { \
        return TARGET_OF(ENTRY_##name); \
    } \
    ARCH_DEFINE_FORWARDER(name, choose_##name)
UNSAFE_CONSTRUCTS(GOMP_ENTRY)
CONSTRUCTS(GOMP_ENTRY)
ROUTINES(ROUTINE_ENTRIES)
