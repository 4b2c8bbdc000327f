#include "analysis/waits/runtimes.h"

static gboolean module_is(const Frame *frame, const char *prefix)
{
    return g_str_has_prefix(frame_module_name(frame), prefix);
}

/* A compiled method goes by "void java.util.HashMap.clear()". */
static gboolean is_java_library(const char *function)
{
    const char *space = strchr(function, ' ');
    return space && (g_str_has_prefix(space, " java.") || g_str_has_prefix(space, " jdk.") ||
                     g_str_has_prefix(space, " sun."));
}

gboolean frame_is_runtime(const Frame *frame)
{
    static const char *const prefixes[] = {
        "runtime.", "runtime/internal/", "internal/runtime/", "StubRoutines", "v8::", "Builtins_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(frame->function, prefixes[i]))
            return TRUE;
    }
    /* The JVM's generated stubs, such as _complete_monitor_locking_Java. */
    if ((*frame->function == '_' && g_str_has_suffix(frame->function, "_Java")) ||
        g_str_has_suffix(frame->function, " stub"))
        return TRUE;
    return frame->is_interpreter || module_is(frame, "libjvm.") || module_is(frame, "libjava.") ||
           module_is(frame, "libjli.") || is_java_library(frame->function);
}

gboolean frame_is_openmp(const Frame *frame)
{
    return module_is(frame, "libgomp") || module_is(frame, "libomp") || module_is(frame, "libiomp");
}

static TimeKind lock_of_frame(const Frame *frame, TimeKind kind)
{
    const char *name = frame->function;
    if (kind == TIME_FUTEX) {
        if (strstr(name, "RwLock") && (strstr(name, "_contended") || strstr(name, "_slow")))
            return TIME_RWLOCK;
        if (strstr(name, "Mutex") && (strstr(name, "lock_contended") || strstr(name, "lock_slow")))
            return TIME_MUTEX;
        return kind;
    }
    /* CPython's only condition variables and mutexes are the parts of its GIL. */
    if (frame->is_interpreter || module_is(frame, "python") || module_is(frame, "libpython"))
        return TIME_GIL;
    if (kind == TIME_MUTEX)
        return kind;
    if (g_str_has_prefix(name, "ObjectMonitor::") &&
        (strstr(name, "::enter") || strstr(name, "::Enter") || strstr(name, "::Reenter")))
        return TIME_MONITOR;
    if (strstr(name, " java.util.concurrent.locks.ReentrantReadWriteLock"))
        return TIME_RWLOCK;
    return strstr(name, " java.util.concurrent.locks.ReentrantLock") ? TIME_MUTEX : kind;
}

TimeKind lock_behind(const Stacks *stacks, guint32 stack, TimeKind kind)
{
    stacks = stacks_unfolded(stacks);
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        TimeKind lock = lock_of_frame(frame, kind);
        if (lock != kind || !(frame_is_system(frame) || frame_is_runtime(frame)))
            return lock;
    }
    return kind;
}

/* Its other calls, which hand out iterations or start a team, are work. */
static gboolean is_openmp_work(const char *function)
{
    return g_str_has_suffix(function, "_next") || g_str_has_prefix(function, "omp_get") ||
           g_str_has_prefix(function, "__kmp_dispatch") || strstr(function, "_initialize") ||
           g_str_has_prefix(function, "pthread_create");
}

RuntimeSigns runtime_signs(const Stacks *stacks, guint32 stack)
{
    RuntimeSigns signs = 0;
    gboolean works = FALSE;
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (g_str_has_prefix(frame->function, "runtime.goexit") ||
            g_str_has_prefix(frame->function, "runtime.mstart"))
            return SEEN_IN_GO;
        works |= is_openmp_work(frame->function);
        if (frame_is_openmp(frame))
            signs |= SEEN_IN_OPENMP;
        else if (!signs)
            works |= !frame->is_kernel && !module_is(frame, "libc.") &&
                     !module_is(frame, "libweft") && !module_is(frame, "[vdso]");
        /* The first frame of the program's, outwards of the runtime, settles it. */
        else if (!frame_is_system(frame))
            break;
    }
    return signs && !works ? signs | SEEN_SPINNING : signs;
}
