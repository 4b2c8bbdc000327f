#include "import/hexagon/threads.h"

#include "base/containers/key_set.h"

enum {
    FIRST_SOFTWARE_PID = HEXAGON_HARDWARE_PID + 1,
    NO_ASID = -1,
    /* Beyond this, RTE events must be missing, and a handler takes the place of the last. */
    MAX_NESTED_HANDLERS = 64,
};

struct Handler {
    Handler *outer;
    guint depth;
    CallStack stack;
    gboolean is_trap;
    guint32 number, return_address;
    gint64 latency;
};

/* What an SWT stands for. After an SWTD it may be given to a new thread. */
typedef struct {
    gint64 generation;
    SoftwareThread *latest;
} Number;

struct Threads {
    Rebuild *rebuild;
    HardwareThread hardware[HEXAGON_HARDWARE_THREADS];
    KeySet software_keys, number_keys, space_keys, name_keys;
    GPtrArray *software;
    Array *numbers;
    Array *handler_names; /* gint64 */
};

Threads *threads_new(Rebuild *rebuild)
{
    Threads *threads = g_new0(Threads, 1);
    threads->rebuild = rebuild;
    threads->software = g_ptr_array_new_with_free_func(g_free);
    threads->numbers = array_new(sizeof(Number));
    threads->handler_names = array_new(sizeof(gint64));
    for (guint i = 0; i < HEXAGON_HARDWARE_THREADS; i++)
        threads->hardware[i].number = i;
    return threads;
}

void threads_free(Threads *threads)
{
    key_set_clear(&threads->software_keys);
    key_set_clear(&threads->number_keys);
    key_set_clear(&threads->space_keys);
    key_set_clear(&threads->name_keys);
    g_ptr_array_unref(threads->software);
    array_unref(threads->numbers);
    array_unref(threads->handler_names);
    g_free(threads);
}

guint threads_software_count(const Threads *threads)
{
    return threads->software->len;
}

HardwareThread *threads_hardware(Threads *threads, guint number)
{
    threads->hardware[number].is_mentioned = TRUE;
    return &threads->hardware[number];
}

guint32 threads_asid_on(const Threads *threads, guint number)
{
    const SoftwareThread *thread = threads->hardware[number].current;
    return thread ? thread->asid : 0;
}

G_GNUC_PRINTF(2, 3) static gint64 string_id(const Threads *threads, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return report_writer_string(threads->rebuild->writer, valid);
}

/* Each address space is a process. */
static guint32 pid_of(Threads *threads, gint64 asid)
{
    guint32 known = threads->space_keys.count;
    guint32 pid = FIRST_SOFTWARE_PID + key_set_add(&threads->space_keys, &asid, 1);
    if (threads->space_keys.count > known) {
        g_autofree char *name = asid == NO_ASID ? g_strdup("Unnamed software threads")
                                                : g_strdup_printf("ASID 0x%x", (guint32)asid);
        REPORT_ADD(threads->rebuild->writer, PROCESSES, value_int(global_pid(pid)), value_int(pid),
                   value_text(name));
    }
    return pid;
}

static SoftwareThread *software_thread(Threads *threads, gint64 asid, gint64 number,
                                       gint64 generation, gint64 cycle)
{
    guint32 at = key_set_add(&threads->software_keys, KEY_OF(asid, number, generation));
    if (at < threads->software->len)
        return threads->software->pdata[at];
    SoftwareThread *thread = g_new(SoftwareThread, 1);
    *thread = (SoftwareThread){.id = global_tid(pid_of(threads, asid), at + 1),
                               .asid = MAX(asid, 0),
                               .number = value_int_if(asid != NO_ASID, number),
                               .start = cycle};
    call_stack_init_thread(&thread->stack, threads->rebuild, thread->id, cycle);
    g_ptr_array_add(threads->software, thread);
    return thread;
}

static gint64 handler_name(Threads *threads, const Handler *handler)
{
    gint64 *name =
        array_slot(threads->handler_names,
                   key_set_add(&threads->name_keys, KEY_OF(handler->is_trap, handler->number)));
    if (!*name)
        *name =
            string_id(threads, "%s %u", handler->is_trap ? "Trap" : "Interrupt", handler->number);
    return *name;
}

static void end_handlers(Threads *threads, Handler **innermost, const Handler *kept)
{
    const Rebuild *rebuild = threads->rebuild;
    while (*innermost != kept) {
        g_autofree Handler *handler = *innermost;
        CallStack *stack = &handler->stack;
        *innermost = handler->outer;
        call_stack_deinit(stack);
        REPORT_ADD(rebuild->writer, WEFT_HEXAGON_HANDLERS, rebuild_time(rebuild, stack->start),
                   rebuild_time(rebuild, stack->now), value_int(stack->lane),
                   value_int(handler_name(threads, handler)), value_int(handler->is_trap),
                   value_int(handler->number), value_int(stack->cycles),
                   value_int_if(handler->latency >= 0, handler->latency));
    }
}

static void write_switch(const Threads *threads, const HardwareThread *hardware, gint64 cycle,
                         ThreadState state)
{
    const Rebuild *rebuild = threads->rebuild;
    gboolean is_in = state == THREAD_STATE_RUNNING;
    REPORT_ADD(rebuild->writer, SCHED_EVENTS, .start = rebuild_time(rebuild, cycle),
               .cpu = value_int(hardware->number), .isSchedIn = value_int(is_in),
               .globalTid = value_int(hardware->current->id),
               .threadState = value_int(is_in ? THREAD_STATE_UNKNOWN : state));
}

static void resume_innermost(HardwareThread *hardware, gint64 cycle)
{
    hardware->running = hardware->handler ? &hardware->handler->stack : &hardware->current->stack;
    call_stack_resume(hardware->running, cycle);
}

static void start_run(const Threads *threads, HardwareThread *hardware, gint64 cycle,
                      gboolean is_scheduled)
{
    hardware->run_start = cycle;
    hardware->was_scheduled = is_scheduled;
    write_switch(threads, hardware, cycle, THREAD_STATE_RUNNING);
    resume_innermost(hardware, cycle);
}

static void end_run(const Threads *threads, HardwareThread *hardware, gint64 cycle,
                    ThreadState state)
{
    if (!hardware->running)
        return;
    const Rebuild *rebuild = threads->rebuild;
    SoftwareThread *thread = hardware->current;
    call_stack_pause(g_steal_pointer(&hardware->running), cycle);
    thread->end = cycle = MAX(cycle, hardware->run_start);
    write_switch(threads, hardware, cycle, state);
    miss_rates_stop(&thread->rates, rebuild, thread->id, cycle);
    miss_rates_stop(&hardware->rates, rebuild, hexagon_hardware_tid(hardware->number), cycle);
    REPORT_ADD(rebuild->writer, WEFT_HEXAGON_RUNS, rebuild_time(rebuild, hardware->run_start),
               rebuild_time(rebuild, cycle), value_int(hardware->run_start), value_int(cycle),
               value_int(hexagon_hardware_tid(hardware->number)), value_int(thread->name),
               value_int(thread->id), value_int(hardware->was_scheduled));
}

static void seat(Threads *threads, HardwareThread *hardware, SoftwareThread *thread)
{
    hardware->current = thread;
    thread->home = hardware;
    if (thread->parked) {
        end_handlers(threads, &hardware->handler, NULL);
        hardware->handler = g_steal_pointer(&thread->parked);
    }
}

static void unseat(const Threads *threads, HardwareThread *hardware, gint64 cycle,
                   gboolean parks_handlers)
{
    SoftwareThread *thread = hardware->current;
    end_run(threads, hardware, cycle,
            thread->has_ended ? THREAD_STATE_TERMINATED : THREAD_STATE_UNKNOWN);
    if (parks_handlers)
        thread->parked = g_steal_pointer(&hardware->handler);
    /* Their spans would cross those of whatever the hardware thread does meanwhile. */
    for (Handler *each = thread->parked; each && each->stack.lane != thread->id; each = each->outer)
        each->stack.lane = thread->id;
    thread->home = NULL;
    hardware->current = NULL;
}

void threads_wake(Threads *threads, HardwareThread *hardware, gint64 cycle)
{
    if (!hardware->current) {
        SoftwareThread *thread = software_thread(threads, NO_ASID, hardware->number, 0, cycle);
        thread->name = string_id(threads, "On hardware thread %u", hardware->number);
        seat(threads, hardware, thread);
    }
    start_run(threads, hardware, cycle, FALSE);
}

void threads_set_state(Threads *threads, HardwareThread *hardware, HardwareState state,
                       gint64 cycle)
{
    if (state != HARDWARE_RUN)
        end_run(threads, hardware, cycle, THREAD_STATE_WAITING);
    else if (!hardware->running)
        threads_wake(threads, hardware, cycle);
}

static Number *number_of(Threads *threads, gint64 number)
{
    return array_slot(threads->numbers, key_set_add(&threads->number_keys, &number, 1));
}

/* A thread's stack is kept until it has both ended and left, since it destroys itself. */
static void retire_if_gone(Threads *threads, SoftwareThread *thread)
{
    if (!thread->has_ended || thread->home)
        return;
    end_handlers(threads, &thread->parked, NULL);
    call_stack_deinit(&thread->stack);
}

void threads_switch(Threads *threads, HardwareThread *hardware, const HexagonEvent *event,
                    gboolean handler_goes_on)
{
    gint64 swt = (gint64)event->thread.number, cycle = event->cycle;
    Number *number = number_of(threads, swt);
    SoftwareThread *incoming = number->latest =
        software_thread(threads, (gint64)event->thread.asid, swt, number->generation, cycle);
    const char *name = event_thread_name(event);
    if (*name)
        incoming->name = string_id(threads, "%s", name);
    else if (!incoming->name)
        incoming->name = string_id(threads, "SWT 0x%x", (guint32)swt);

    /* The hardware thread that it comes from may have no SWTS of its own, as when it idles. */
    if (incoming->home && incoming->home != hardware)
        unseat(threads, incoming->home, cycle, FALSE);
    SoftwareThread *outgoing = hardware->current;
    if (outgoing) {
        unseat(threads, hardware, cycle, !handler_goes_on || incoming->parked);
        retire_if_gone(threads, outgoing);
    }
    seat(threads, hardware, incoming);
    start_run(threads, hardware, cycle, TRUE);
}

void threads_destroy(Threads *threads, guint32 swt, gint64 cycle)
{
    Number *number = number_of(threads, swt);
    SoftwareThread *thread = g_steal_pointer(&number->latest);
    if (!thread)
        return;
    number->generation++;
    thread->has_ended = TRUE;
    thread->end = MAX(thread->end, cycle);
    retire_if_gone(threads, thread);
}

void threads_enter_handler(Threads *threads, HardwareThread *hardware, const HexagonEvent *event,
                           gint64 latency)
{
    Code *code = threads->rebuild->code;
    call_stack_pause(hardware->running, event->cycle);
    gint64 cycle = hardware->running->now;
    if (hardware->handler && hardware->handler->depth == MAX_NESTED_HANDLERS)
        end_handlers(threads, &hardware->handler, hardware->handler->outer);
    Handler *handler = g_new(Handler, 1);
    *handler = (Handler){hardware->handler,
                         hardware->handler ? hardware->handler->depth + 1 : 1,
                         .is_trap = event->tag == TAG_TRAP,
                         event->exception.number,
                         event->exception.return_address,
                         latency};
    call_stack_init_handler(
        &handler->stack, threads->rebuild, hexagon_hardware_tid(hardware->number), cycle,
        code_marker(code, handler->is_trap, handler->number),
        code_callee(code, (Address){hardware->current->asid, event->exception.handler}));
    hardware->handler = handler;
    resume_innermost(hardware, cycle);
}

/* Going to an outer handler's return address leaves that one too. */
void threads_leave_handler(Threads *threads, HardwareThread *hardware, const HexagonEvent *event)
{
    const Handler *kept = hardware->handler->outer;
    for (const Handler *each = hardware->handler; each; each = each->outer) {
        if (each->return_address == event->flow.target) {
            kept = each->outer;
            break;
        }
    }
    call_stack_pause(hardware->running, event->cycle);
    gint64 cycle = hardware->running->now;
    end_handlers(threads, &hardware->handler, kept);
    resume_innermost(hardware, cycle);
}

static void finish_software(Threads *threads, SoftwareThread *thread, gint64 last_cycle)
{
    Rebuild *rebuild = threads->rebuild;
    gboolean is_named = thread->number.type != VALUE_NULL;
    gint64 end = thread->has_ended || !is_named ? thread->end : last_cycle;
    thread->has_ended = TRUE;
    retire_if_gone(threads, thread);
    REPORT_ADD(rebuild->writer, ThreadNames, .nameId = value_int(thread->name),
               .globalTid = value_int(thread->id));
    REPORT_ADD(rebuild->writer, WEFT_THREADS, value_int(thread->id),
               rebuild_time(rebuild, thread->start), rebuild_time(rebuild, end));
    REPORT_ADD(rebuild->writer, WEFT_HEXAGON_THREADS, value_int(thread->id), thread->number,
               value_int_if(is_named, thread->asid));
}

static void finish_hardware(Threads *threads, HardwareThread *hardware, gint64 cycle)
{
    gint64 id = hexagon_hardware_tid(hardware->number);
    if (hardware->current)
        unseat(threads, hardware, cycle, FALSE);
    end_handlers(threads, &hardware->handler, NULL);
    REPORT_ADD(threads->rebuild->writer, ThreadNames,
               .nameId = value_int(string_id(threads, "Hardware thread %u", hardware->number)),
               .globalTid = value_int(id));
}

void threads_finish(Threads *threads, gint64 cycle)
{
    REPORT_ADD(threads->rebuild->writer, PROCESSES, value_int(global_pid(HEXAGON_HARDWARE_PID)),
               value_int(HEXAGON_HARDWARE_PID), value_text("Hardware threads"));
    for (guint i = 0; i < HEXAGON_HARDWARE_THREADS; i++) {
        if (threads->hardware[i].is_mentioned)
            finish_hardware(threads, &threads->hardware[i], cycle);
    }
    for (guint i = 0; i < threads->software->len; i++)
        finish_software(threads, threads->software->pdata[i], cycle);
}
