#include "analysis/waits/names.h"

#include "analysis/waits/python.h"
#include "analysis/waits/runtimes.h"
#include "model/stacks/python_frames.h"

enum {
    MOST_LOOKS = 9,
    CALLS_UNDER_LOCK = 4096,
    LONGEST_GPU_CHAIN = 256,
    LOOK_EVERY_NS = 1000000,
    FAULT_REACH_NS = 200000000,
};

Namer namer_init(const Waits *waits)
{
    return (Namer){waits, g_new0(StackName, waits->stacks->stack_count),
                   g_new0(StackName, waits->sample_stacks->stack_count),
                   .phrases = groups_init(sizeof(const char *), NULL),
                   groups_init(sizeof(const char *), NULL)};
}

void namer_clear(Namer *namer)
{
    g_free(namer->of_stack);
    g_free(namer->of_sampled_stack);
    groups_clear(&namer->phrases);
    groups_clear(&namer->regions);
}

const Frame *next_users_frame(const Stacks *stacks, guint32 stack, guint32 *depth)
{
    if (stacks->stacks[stack].has_python)
        return python_next_users_frame(stacks, stack, depth);
    while (*depth < stacks->stacks[stack].depth) {
        const Frame *own = frame_own_code(stacks_frame(stacks, stack, (*depth)++));
        if (own && !frame_is_runtime(own))
            return own;
    }
    return NULL;
}

/* A compiler makes the body of a parallel region a function, under a name of its own. */
static gboolean is_outlined(const Frame *frame)
{
    return strstr(frame->function, "._omp_fn.") || strstr(frame->function, ".omp_outlined");
}

/* The thread that begins a region has the line of its directive further out in its stack. */
static void find_regions(Namer *namer)
{
    const Stacks *stacks = namer->waits->sample_stacks;
    for (guint32 stack = 1; stack < stacks->stack_count; stack++) {
        const Frame *body = NULL;
        guint32 depth = 0;
        for (const Frame *frame; (frame = next_users_frame(stacks, stack, &depth));) {
            const Frame *site = frame_innermost(frame);
            if (body && site->file && frame_is_openmp(stacks_frame(stacks, stack, depth - 2))) {
                g_autofree char *file = g_path_get_basename(site->file);
                *(const char **)groups_get(&namer->regions,
                                           KEY_OF((gintptr)body->function, (gintptr)body->file)) =
                    report_intern_printf(namer->waits->report, "the OpenMP region at %s:%u", file,
                                         site->line);
            }
            body = is_outlined(frame) ? frame : NULL;
        }
    }
}

const char *name_of_frame(Namer *namer, const Frame *frame)
{
    Report *report = namer->waits->report;
    if (g_str_equal(frame->function, "Interpreter"))
        return report_intern(report, INTERPRETED_JAVA);
    if (!is_outlined(frame) || !frame->file)
        return frame_label(report, frame);
    if (!namer->regions.keys.count)
        find_regions(namer);
    const char **region =
        groups_get(&namer->regions, KEY_OF((gintptr)frame->function, (gintptr)frame->file));
    g_autofree char *file = *region ? NULL : g_path_get_basename(frame->file);
    return *region = *region
                         ?: report_intern_printf(report, "the OpenMP region around %s:%u", file,
                                                 frame->line);
}

/* Where all is the system's, the library that was at work says more than the thread's start. */
static const char *library_at_work(Report *report, const Stacks *stacks, guint32 stack)
{
    const char *module = NULL;
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (frame->is_marker || frame->is_kernel)
            continue;
        module = frame_module_name(frame);
        if (!g_str_has_prefix(module, "libc.") && !g_str_has_prefix(module, "libweft"))
            break;
    }
    return module && *module ? report_intern_printf(report, *module == '[' ? "%s" : "[%s]", module)
                             : report_intern(report, "[the kernel]");
}

/* The probes call through to the system, so only what runs in their own code is theirs. */
static TimeKind kind_of_stack(const Stacks *stacks, guint32 stack, const char **profiler)
{
    TimeKind kind = TIME_CPU;
    gboolean is_innermost = TRUE;
    for (guint32 depth = 0; depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        const char *module = frame_module_name(frame);
        if (frame->is_kernel &&
            (strstr(frame->function, "page_fault") || strstr(frame->function, "handle_mm_fault")))
            kind = TIME_PAGE_FAULT;
        if (frame->is_kernel || frame->is_marker)
            continue;
        *profiler = module;
        if (g_str_has_prefix(module, "libcupti") ||
            (is_innermost && (g_str_has_prefix(module, "libweft") ||
                              g_str_has_prefix(module, "libToolsInjection"))))
            return TIME_OVERHEAD;
        if (!frame_is_in_system_file(frame))
            break;
        is_innermost = FALSE;
    }
    return kind;
}

/* In a library without symbols, the function that the program called still has its name. */
static const Frame *named_entry(const Stacks *stacks, guint32 stack, guint32 depth,
                                const Frame *frame)
{
    const Frame *outer = frame;
    while (outer->is_unresolved && outer->module == frame->module &&
           depth < stacks->stacks[stack].depth)
        outer = stacks_frame(stacks, stack, depth++);
    gboolean is_entry = !outer->is_unresolved && outer->module == frame->module;
    return is_entry && strstr(frame_module_name(frame), ".so") ? outer : frame;
}

static void name_stack(Namer *namer, gboolean is_sample, guint32 stack, StackName *name)
{
    const Stacks *stacks = is_sample ? namer->waits->sample_stacks : namer->waits->stacks;
    Report *report = namer->waits->report;
    guint32 depth = 0;
    const Frame *frame =
        next_users_frame(stacks, stack, &depth) ?: stacks_own_caller(stacks, stack);
    if (!frame)
        return;
    if (is_sample)
        frame = named_entry(stacks, stack, depth, frame);
    const char *profiler = NULL;
    name->kind = is_sample ? kind_of_stack(stacks, stack, &profiler) : TIME_CPU;
    name->is_users = !frame_is_in_system_file(frame) && name->kind != TIME_OVERHEAD;
    name->function = name->kind == TIME_OVERHEAD ? report_intern_printf(report, "[%s]", profiler)
                     : name->is_users            ? name_of_frame(namer, frame)
                                                 : library_at_work(report, stacks, stack);
    const char *python = stacks->stacks[stack].depth > 2 ? PYTHON_ITSELF : PYTHON_UNSEEN;
    if (name->is_users && stacks->stacks[stack].has_python)
        name->function = name_of_python_stack(namer, is_sample, stack);
    else if (name->is_users && frame->is_interpreter)
        *name = (StackName){report_intern(report, python), .kind = name->kind};
    name->is_unknown = g_ascii_strcasecmp(name->function, "[unknown]") == 0;
}

static const char *function_of(Namer *namer, guint32 stack)
{
    StackName *name = &namer->of_stack[stack];
    if (stack && !name->function)
        name_stack(namer, FALSE, stack, name);
    return name->is_unknown ? NULL : name->function;
}

static const StackName *sampled(Namer *namer, const Sample *sample)
{
    StackName *name = &namer->of_sampled_stack[sample->stack];
    if (sample->stack && !name->function)
        name_stack(namer, TRUE, sample->stack, name);
    return name;
}

/* `format` takes the two interned names, or fewer. */
static const char *phrase(Namer *namer, const char *format, const char *first, const char *second)
{
    const char **text =
        groups_get(&namer->phrases, KEY_OF((gintptr)format, (gintptr)first, (gintptr)second));
    return *text = *text ?: report_intern_printf(namer->waits->report, format, first, second);
}

const char *name_of_sample(Namer *namer, const Sample *sample)
{
    return sampled(namer, sample)->function ?: phrase(namer, "[unknown]", NULL, NULL);
}

TimeKind kind_of_sample(Namer *namer, const Sample *sample)
{
    return sampled(namer, sample)->kind;
}

static const char *caller_of(Namer *namer, const Wait *wait)
{
    if (!wait->has_cuda_stack)
        return function_of(namer, wait->stack);
    Report *report = namer->waits->report;
    const Frame *frame =
        stacks_own_caller(report_stacks(report, STACKS_OF_CUDA_CALLS), wait->stack);
    return frame && !frame_is_system(frame) ? frame_label(report, frame) : NULL;
}

/* NULL unless it has more to say than the function. */
static const char *place_of(Namer *namer, const Wait *wait)
{
    if (!wait->stack || wait->has_cuda_stack)
        return NULL;
    if (!namer->knows_places)
        find_places(namer);
    namer->knows_places = TRUE;
    return namer->of_stack[wait->stack].place;
}

/* The sample nearest to `time` that lies between `first` and `last`. */
static const char *function_sampled(Namer *namer, const WaitingThread *thread, gint64 time,
                                    gint64 first, gint64 last)
{
    const Sample *nearest =
        thread->samples->len ? thread_nearest_sample(thread, time, first, last) : NULL;
    return nearest && sampled(namer, nearest)->is_users ? name_of_sample(namer, nearest) : NULL;
}

static const char *function_near(Namer *namer, const WaitingThread *thread, gint64 time)
{
    return function_sampled(namer, thread, time, time - SAMPLE_REACH_NS, time + SAMPLE_REACH_NS);
}

/* A thread that is throttled, or does little but take page faults, has few samples. */
static const char *function_around(Namer *namer, const WaitingThread *thread, gint64 time)
{
    const Sample *nearest =
        thread_nearest_sample(thread, time, time - FAULT_REACH_NS, time + FAULT_REACH_NS);
    return nearest ? name_of_sample(namer, nearest) : NULL;
}

const char *name_of_waiter(Namer *namer, guint32 number, const Wait *wait)
{
    const WaitingThread *thread = waits_thread(namer->waits, number);
    const char *name = caller_of(namer, wait);
    /* A runtime's waits spin, so samples fall inside them. */
    name = name ?: function_sampled(namer, thread, wait->start, wait->start, wait->end);
    if (!name && wait->kind == TIME_PAGE_FAULT)
        name = function_around(namer, thread, wait->start);
    /* Where weft attached, any short wait has no call, and a sample near it may be of anything. */
    gboolean is_in_work =
        wait->kind == TIME_BLOCKED && !thread->runs_go && !namer->waits->is_attached;
    if (!name && (wait->kind == TIME_NO_CPU || is_in_work))
        name = function_near(namer, thread, wait->start);
    return name
               ?: *wait_name(namer->waits, wait) == '['
                  ? wait_name(namer->waits, wait)
                  : phrase(namer, "[%s]", wait_name(namer->waits, wait), NULL);
}

const char *name_of_place(Namer *namer, guint32 thread, const Wait *wait)
{
    return place_of(namer, wait) ?: name_of_waiter(namer, thread, wait);
}

const char *name_of_step(Namer *namer, const PathStep *step)
{
    const Wait *wait = step->wait;
    gboolean is_of_wait = time_kind_waits(step->kind) || step->kind == TIME_TIMEOUT ||
                          step->kind == TIME_NOT_RECORDED || step->kind == TIME_OS_CALL;
    if (wait && step->kind == TIME_THROTTLED)
        return caller_of(namer, wait) ?: function_around(namer, waits_thread(namer->waits, step->thread), step->start) ?: phrase(namer, THROTTLED_NAME, NULL, NULL);
    if (!wait || !is_of_wait || step->kind == TIME_NO_CPU)
        return step->name;
    if (step->kind == TIME_PAGE_FAULT)
        return name_of_waiter(namer, step->thread, wait);
    const char *caller = place_of(namer, wait) ?: caller_of(namer, wait);
    if (caller && step->kind == TIME_GIL)
        return caller;
    return caller ? phrase(namer, "%s in %s", wait_name(namer->waits, wait), caller)
                  : wait_name(namer->waits, wait);
}

static const char *activity_at(Namer *namer, const WaitingThread *thread, gint64 time)
{
    const Wait *wait = thread_wait_before(thread, time + 1);
    const Wait *inner = thread_interruption_before(thread, time + 1);
    if (inner && inner->end > time && inner->kind == TIME_NO_CPU && wait &&
        (wait->kind == TIME_MPI || wait->kind == TIME_MPI_CALL))
        return phrase(namer, WITHOUT_CPU, NULL, NULL);
    if (wait && wait->end > time && wait->kind != TIME_NO_CPU && wait->kind != TIME_PAGE_FAULT) {
        const char *caller = place_of(namer, wait) ?: caller_of(namer, wait);
        /* An address says less than the call does. */
        return caller && g_str_has_prefix(caller, "0x") ? phrase(namer, "%s in %s", wait_name(namer->waits, wait), caller) : caller ?: wait_name(namer->waits, wait);
    }
    gint64 start = wait && wait->end > time ? wait->start : time;
    return function_near(namer, thread, start);
}

/* Of the chain of operations that ended with the wait's own. */
static const char *longest_gpu_work(const GpuOrder *order, const Wait *wait)
{
    GpuOperation longest = gpu_operation_at(order->work, wait->cause);
    TimeWindow window = {wait->start, wait->end};
    guint32 position = wait->cause;
    for (int step = 0; step < LONGEST_GPU_CHAIN && position != NOBODY; step++) {
        GpuOperation operation = gpu_operation_at(order->work, position);
        if (window_overlap(window, operation.start, operation.end) >
            window_overlap(window, longest.start, longest.end))
            longest = operation;
        position = operation.start > wait->start ? gpu_predecessor(order, position) : NOBODY;
    }
    return gpu_operation_label(&longest);
}

/* Python and the JVM reach one lock through several native stacks. */
static gboolean is_at_same_lock(Namer *namer, const Wait *wait, const Wait *other)
{
    if (wait->stack == other->stack)
        return TRUE;
    const char *caller = caller_of(namer, wait);
    return caller && (wait->kind == TIME_MONITOR || python_name_place(caller)) &&
           caller == caller_of(namer, other);
}

const char *name_of_meanwhile(Namer *namer, const Wait *wait)
{
    if (wait->cause == NOBODY)
        return NULL;
    if (wait->kind == TIME_GPU)
        return longest_gpu_work(report_gpu_order(namer->waits->report), wait);
    const WaitingThread *cause = waits_thread(namer->waits, wait->cause);
    gint64 start = MAX(wait->start, cause->start);
    gint64 end = MIN(wait_was_woken(wait) ? wait->wake : wait->end, cause->end);
    /* Until it had the lock itself, it held nothing. */
    const Wait *own = time_kind_is_lock(wait->kind) ? thread_wait_before(cause, end) : NULL;
    for (int i = 0; own && own->kind != wait->kind && own->end > start && i < CALLS_UNDER_LOCK; i++)
        own = thread_wait_before(cause, own->start);
    if (own && own->kind == wait->kind && own->end < end && is_at_same_lock(namer, own, wait))
        start = MAX(start, own->end);
    gint64 length = MAX(end - start, 0);
    int looks = wait->kind == TIME_NO_CPU ? 1 : (int)MIN(1 + length / LOOK_EVERY_NS, MOST_LOOKS);
    const char *seen[MOST_LOOKS], *commonest = NULL;
    for (int i = 0, most = 0; i < looks; i++) {
        seen[i] = activity_at(namer, cause, start + length / (2L * looks) * (2L * i + 1));
        int count = 0;
        for (int earlier = 0; seen[i] && earlier <= i; earlier++)
            count += seen[earlier] == seen[i];
        commonest = count > most ? seen[i] : commonest;
        most = MAX(most, count);
    }
    return commonest;
}

static const char *name_without_cause(Namer *namer, const Wait *wait)
{
    if (wait->kind == TIME_NO_CPU)
        return wait_is_throttled(wait) || wait_is_for_unknown_cpu(wait)
                   ? wait_name(namer->waits, wait)
                   : phrase(namer, "[another program]", NULL, NULL);
    if (wait->is_unfinished)
        return phrase(namer, "[never woken]", NULL, NULL);
    if (wait_timed_out(wait))
        return phrase(namer, "[timeout]", NULL, NULL);
    if (wait->kind == TIME_PAGE_FAULT)
        return phrase(namer, "[storage]", NULL, NULL);
    if (wait->kind == TIME_SLEEP || wait->kind == TIME_IO)
        return phrase(namer, "[%s]", wait_name(namer->waits, wait), NULL);
    return phrase(
        namer, wait->ending == ENDING_OUTSIDE ? "[outside the recording]" : "[cause not recorded]",
        NULL, NULL);
}

const char *name_of_cause(Namer *namer, const char *waiter, const Wait *wait)
{
    if (wait->cause == NOBODY)
        return name_without_cause(namer, wait);
    /* Nothing says where its holder took it, but that is mostly where the others wait. */
    if (wait->kind == TIME_MONITOR && wait->is_inferred)
        return waiter;
    const char *ender = function_of(namer, wait->cause_stack);
    if (ender && (ender != waiter || time_kind_is_lock(wait->kind)) && wait->kind != TIME_BARRIER)
        return ender;
    const char *name = name_of_meanwhile(namer, wait) ?: ender;
    if (name)
        return name;
    Report *report = namer->waits->report;
    gint64 thread = waits_thread(namer->waits, wait->cause)->id;
    return phrase(namer, "[%s]", report_thread_name(report, thread) ?: "another thread", NULL);
}
