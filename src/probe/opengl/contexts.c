#include "probe/opengl/contexts.h"

#include <sys/mman.h>
#include <unistd.h>

#include "probe/rendering/exports.h"

/*
 * The bits of a context's state; 0 is a free entry. A context that is destroyed while it is current
 * lives until it is released. Holders are counted, because one thread may make it current before
 * the probe has seen another release it.
 */
enum {
    ALIVE = 1,
    CHANGING = 2,
    HOLDER = 4,
};

static const struct {
    const char *get_address, *get_current;
} entry_points[] = {
    [WINDOW_SYSTEM_GLX] = {"glXGetProcAddressARB", "glXGetCurrentContext"},
    [WINDOW_SYSTEM_EGL] = {"eglGetProcAddress", "eglGetCurrentContext"},
};

_Thread_local Context *current_context;

/* Entries are reused but never leave the list, so any thread may walk it. */
static Context *_Atomic all_contexts;
static _Atomic long exit_handler_process;

static bool driver_has_current(WindowSystem system, const void *handle)
{
    void *(*get_current)(void) = next_definition(entry_points[system].get_current);
    return get_current && get_current() == handle;
}

static void drain_current(void)
{
    Context *context = current_context;
    if (context && context->timer.works && driver_has_current(context->system, context->handle)) {
        timer_close_batch(&context->timer);
        queue_pop_all_markers(&context->timer.queue);
        timer_drain(&context->timer);
    }
}

/* For a context that nothing can use any more. */
static void abandon(Context *context)
{
    context->timer.batch = NULL;
    queue_pop_all_markers(&context->timer.queue);
    queue_abandon(&context->timer.queue);
}

static void let_go(Context *context, uint32_t part)
{
    uint32_t old = context->state, new;
    do
        new = old == part ? CHANGING : part == ALIVE ? old & ~ALIVE : old - HOLDER;
    while (!atomic_compare_exchange_weak(&context->state, &old, new));
    if (old != part)
        return;
    abandon(context);
    context->handle = NULL;
    /* Zeroes all but the first page, and gives their memory back. */
    uintptr_t page = getpagesize();
    system_call(SYS_madvise, (char *)context + page, sizeof *context - page, MADV_DONTNEED);
    for (char *byte = (char *)&context->timer; byte < (char *)context + page; byte++)
        *byte = 0;
    context->state = 0;
}

/* EGL can make a context current without a surface, or fails safely. GLX may abort the program. */
static void drain_idle(Context *context)
{
    if (context->system != WINDOW_SYSTEM_EGL || !context->timer.queue.count ||
        !driver_has_current(WINDOW_SYSTEM_EGL, NULL) || current_context)
        return;
    uint32_t (*make_current)(void *, void *, void *, void *) = next_definition("eglMakeCurrent");
    if (make_current && make_current(context->display, NULL, NULL, context->handle)) {
        queue_pop_all_markers(&context->timer.queue);
        timer_drain(&context->timer);
        make_current(context->display, NULL, NULL, NULL);
    }
}

static void at_exit(void *unused __attribute__((unused)))
{
    char here;
    if (exit_handler_process != system_call(SYS_getpid) || is_inside_call(&here) || !source_begin())
        return;
    outer_call = (uintptr_t)&here;
    drain_current();
    if (current_context)
        abandon(current_context);
    /* Other threads may still be drawing. */
    for (Context *context = all_contexts; context; context = context->next) {
        uint32_t idle = ALIVE;
        if (atomic_compare_exchange_strong(&context->state, &idle, ALIVE | CHANGING)) {
            abandon(context);
            context->state &= ~CHANGING;
        }
    }
    outer_call = 0;
}

static Context *take_entry(void)
{
    for (Context *context = all_contexts; context; context = context->next) {
        uint32_t unused = 0;
        if (atomic_compare_exchange_strong(&context->state, &unused, CHANGING))
            return context;
    }
    Context *context = weft_map_memory(sizeof *context);
    if (context) {
        context->state = CHANGING;
        context->next = all_contexts;
        while (!atomic_compare_exchange_weak(&all_contexts, &context->next, context))
            continue;
    }
    return context;
}

static Context *add_context(WindowSystem system, void *display, void *handle)
{
    static _Atomic uint32_t last_number;
    Context *context = source_begin() ? take_entry() : NULL;
    if (!context)
        return NULL;
    context->number = ++last_number;
    context->system = system;
    context->handle = handle;
    context->display = display;
    context->has_reported_no_timer = !workloads_are_wanted();
    context->get_address = next_definition(entry_points[system].get_address);

    SavedCall queue;
    saved_call_init(&queue, NULL, subject_now(context->number));
    /* Of two implementations in one process, the first may not be the one with the context. */
    if (workloads_are_wanted() && context->get_address && driver_has_current(system, handle))
        copy_text(queue.label.text, RENDER_TEXT_BYTES,
                  timer_init(&context->timer, context->get_address), SIZE_MAX);
    write_span(RENDER_QUEUE, &queue, 0, 0);
    context->state = ALIVE | HOLDER;

    exit_handler_process = system_call(SYS_getpid);
    run_before_driver_ends(at_exit);
    return context;
}

void contexts_before_switch(void *handle)
{
    Context *context = current_context;
    if (!context)
        return;
    timer_close_batch(&context->timer);
    if (handle == context->handle)
        return;
    if (context->state & ALIVE)
        timer_collect(&context->timer);
    else
        drain_current();
}

static Context *claim_known(const void *handle)
{
    for (Context *context = all_contexts; context; context = context->next) {
        if (context->handle != handle)
            continue;
        uint32_t state = context->state;
        while (state & ALIVE) {
            state &= ~CHANGING;
            if (atomic_compare_exchange_weak(&context->state, &state, state + HOLDER))
                return context;
        }
    }
    return NULL;
}

void contexts_after_switch(WindowSystem system, void *display, void *handle)
{
    if (current_context && current_context->handle == handle && current_context->state & ALIVE)
        return;
    if (current_context)
        let_go(current_context, HOLDER);
    current_context = handle ? claim_known(handle) ?: add_context(system, display, handle) : NULL;
}

void contexts_before_destroy(void *display, void *handle)
{
    for (Context *context = all_contexts; context; context = context->next) {
        uint32_t state = context->state;
        if (!(state & ALIVE) || (handle ? context->handle != handle : context->display != display))
            continue;
        if (context == current_context)
            drain_current();
        else if (state == ALIVE)
            drain_idle(context);
        let_go(context, ALIVE);
    }
}

void contexts_after_create(void *handle)
{
    for (Context *context = all_contexts; handle && context; context = context->next) {
        if (context->state & ALIVE && context->handle == handle)
            let_go(context, ALIVE);
    }
}

/* The library may be the driver. Any other could be closed in mid-frame, so this does not wait. */
void before_unload(void)
{
    char here;
    Context *context = current_context;
    if (!context || !context->timer.works || !context->timer.queue.count || is_inside_call(&here) ||
        exit_handler_process != system_call(SYS_getpid))
        return;
    outer_call = (uintptr_t)&here;
    if (driver_has_current(context->system, context->handle))
        timer_collect(&context->timer);
    outer_call = 0;
}

void after_unload(void)
{
    for (Context *context = all_contexts; context; context = context->next) {
        if (context->timer.works &&
            context->get_address != next_definition(entry_points[context->system].get_address))
            context->timer.works = false;
    }
}
