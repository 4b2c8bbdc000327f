#include "analysis/waits/names.h"

#include "model/stacks/stacks.h"

enum {
    MOST_LOOKS = 9,
    LONGEST_GPU_CHAIN = 256,
    LOOK_EVERY_NS = 1000000,
};

enum {
    OWNER_UNKNOWN,
    OWNER_PROGRAM,
    OWNER_SYSTEM,
};

Namer namer_init(const Waits *waits)
{
    return (Namer){waits, g_new0(const char *, waits->stacks->stack_count),
                   g_new0(const char *, waits->sample_stacks->stack_count),
                   g_new0(guint8, waits->sample_stacks->stack_count),
                   groups_init(sizeof(const char *), NULL)};
}

void namer_clear(Namer *namer)
{
    g_free(namer->of_stack);
    g_free(namer->of_sampled_stack);
    g_free(namer->owner_of_sampled_stack);
    groups_clear(&namer->phrases);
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

static const char *own_function(Report *report, const Stacks *stacks, const char **known,
                                guint32 stack)
{
    const Frame *frame = stack && !known[stack] ? stacks_own_caller(stacks, stack) : NULL;
    if (frame)
        known[stack] = frame_is_in_system_file(frame) ? library_at_work(report, stacks, stack)
                                                      : frame_label(report, frame);
    return known[stack];
}

static const char *function_of(Namer *namer, guint32 stack)
{
    return own_function(namer->waits->report, namer->waits->stacks, namer->of_stack, stack);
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
    return own_function(namer->waits->report, namer->waits->sample_stacks, namer->of_sampled_stack,
                        sample->stack)
               ?: phrase(namer, "[unknown]", NULL, NULL);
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

static const char *call_with_caller(Namer *namer, const Wait *wait)
{
    const char *caller = caller_of(namer, wait);
    return caller ? phrase(namer, "%s in %s", wait->name, caller) : wait->name;
}

const char *name_of_step(Namer *namer, const PathStep *step)
{
    gboolean is_whole_wait = step->wait && step->kind == step->wait->kind;
    return is_whole_wait && time_kind_waits(step->kind) ? call_with_caller(namer, step->wait)
                                                        : step->name;
}

/* The sample nearest to `time` that lies between `first` and `last`. */
static const char *function_sampled(Namer *namer, const WaitingThread *thread, gint64 time,
                                    gint64 first, gint64 last)
{
    const Sample *nearest = thread_nearest_sample(thread, time, first, last);
    if (!nearest)
        return NULL;
    guint8 *owner = &namer->owner_of_sampled_stack[nearest->stack];
    if (*owner == OWNER_UNKNOWN) {
        const Frame *own = stacks_own_caller(namer->waits->sample_stacks, nearest->stack);
        *owner = own && !frame_is_in_system_file(own) ? OWNER_PROGRAM : OWNER_SYSTEM;
    }
    return *owner == OWNER_PROGRAM ? name_of_sample(namer, nearest) : NULL;
}

static const char *function_near(Namer *namer, const WaitingThread *thread, gint64 time)
{
    return function_sampled(namer, thread, time, time - SAMPLE_REACH_NS, time + SAMPLE_REACH_NS);
}

const char *name_of_waiter(Namer *namer, guint32 number, const Wait *wait)
{
    const WaitingThread *thread = waits_thread(namer->waits, number);
    const char *name = caller_of(namer, wait);
    /* A runtime's waits spin, so samples fall inside them. */
    name = name ?: function_sampled(namer, thread, wait->start, wait->start, wait->end);
    if (!name && (wait->kind == TIME_NO_CPU || wait->kind == TIME_BLOCKED))
        name = function_near(namer, thread, wait->start);
    return name ?: *wait->name == '[' ? wait->name : phrase(namer, "[%s]", wait->name, NULL);
}

static const char *activity_at(Namer *namer, const WaitingThread *thread, gint64 time)
{
    const Wait *wait = thread_wait_before(thread, time + 1);
    if (wait && wait->end > time && wait->kind != TIME_NO_CPU)
        return caller_of(namer, wait) ?: wait->name;
    gint64 start = wait && wait->end > time ? wait->start : time;
    return function_near(namer, thread, start);
}

/* Of the chain of operations that ended with the wait's own. */
static const char *longest_gpu_work(const GpuOrder *order, const Wait *wait)
{
    const GpuOperation *longest = gpu_operation_at(order, wait->cause);
    TimeWindow window = {wait->start, wait->end};
    guint32 position = wait->cause;
    for (int step = 0; step < LONGEST_GPU_CHAIN && position != NOBODY; step++) {
        const GpuOperation *operation = gpu_operation_at(order, position);
        if (window_overlap(window, operation->start, operation->end) >
            window_overlap(window, longest->start, longest->end))
            longest = operation;
        position = operation->start > wait->start ? gpu_predecessor(order, position) : NOBODY;
    }
    return gpu_operation_label(longest);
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
    for (int i = 0; own && own->kind != wait->kind && own->end > start && i < MOST_LOOKS; i++)
        own = thread_wait_before(cause, own->start);
    if (own && own->kind == wait->kind && own->stack == wait->stack && own->end < end)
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
        return phrase(namer, "[another program]", NULL, NULL);
    if (wait->is_unfinished)
        return phrase(namer, "[never woken]", NULL, NULL);
    if (wait->kind == TIME_SLEEP || wait->kind == TIME_IO || wait->kind == TIME_POLL)
        return phrase(namer, "[%s]", wait->name, NULL);
    return phrase(namer, "[unknown, or a timeout]", NULL, NULL);
}

const char *name_of_cause(Namer *namer, const char *waiter, const Wait *wait)
{
    if (wait->cause == NOBODY)
        return name_without_cause(namer, wait);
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
