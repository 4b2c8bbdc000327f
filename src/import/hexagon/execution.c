#include "import/hexagon/execution.h"

#include "import/hexagon/flow.h"
#include "import/hexagon/requests.h"
#include "import/hexagon/threads.h"

enum {
    EVENTS_AHEAD = 8,
};

struct Execution {
    Rebuild *rebuild;
    const Stream *stream;
    Threads *threads;
    Requests *requests;
};

Execution *execution_new(Rebuild *rebuild, const Stream *stream)
{
    Execution execution = {rebuild, stream, threads_new(rebuild), requests_new(rebuild)};
    return g_memdup2(&execution, sizeof execution);
}

void execution_finish(Execution *execution, gint64 last_cycle)
{
    threads_finish(execution->threads, last_cycle);
    requests_finish(execution->requests);
    paths_flush(execution->rebuild->paths);
    threads_free(execution->threads);
    requests_free(execution->requests);
    g_free(execution);
}

char *execution_excess(const Execution *execution)
{
    if (execution->rebuild->open_calls > MAX_OPEN_CALLS)
        return g_strdup_printf("the call depth is over the limit of %d, in all threads together; "
                               "if the dump has no COF events, add them, or give --symbols",
                               MAX_OPEN_CALLS);
    if (code_function_count(execution->rebuild->code) > MAX_FUNCTIONS)
        return g_strdup_printf("there are more functions than the limit of %d", MAX_FUNCTIONS);
    if (threads_software_count(execution->threads) > MAX_SOFTWARE_THREADS)
        return g_strdup_printf("there are more software threads than the limit of %d",
                               MAX_SOFTWARE_THREADS);
    return NULL;
}

/* A kernel switches threads in a handler, and then leaves that with an RTE into the new thread. */
static gboolean returns_before_next_switch(const Stream *stream, const HexagonEvent *thread_switch)
{
    const HexagonEvent *event;
    for (size_t distance = 1, nested = 0; (event = stream_peek(stream, distance)); distance++) {
        if (event->hardware_thread != thread_switch->hardware_thread)
            continue;
        if (event->tag == TAG_SWTS)
            return FALSE;
        if (event->tag == TAG_RTE && !nested--)
            return TRUE;
        nested += event->tag == TAG_INTT || event->tag == TAG_TRAP;
    }
    return FALSE;
}

static void set_states(Execution *execution, const HexagonEvent *event)
{
    for (guint i = 0; i < EVENT_MAX_FIELDS; i++) {
        if (event_has_value(event, i))
            threads_set_state(execution->threads, threads_hardware(execution->threads, i),
                              (HardwareState)event->values[i], event->cycle);
    }
}

static void add_access(Execution *execution, HardwareThread *hardware, const HexagonEvent *event,
                       CacheLevel level, gboolean is_miss, Row_WEFT_HEXAGON_EVENTS *row)
{
    const Rebuild *rebuild = execution->rebuild;
    SoftwareThread *thread = hardware->current;
    Address pc = {thread->asid, event->access.pc};
    gint64 variable = code_variable(rebuild->code, (Address){thread->asid, event->access.address});
    row->siteId = value_int(code_site(rebuild->code, pc, flow_access(hardware->running, pc)));
    row->dataId = value_int_if(variable != 0, variable);
    miss_rates_add(&hardware->rates, rebuild, hexagon_hardware_tid(hardware->number), level,
                   event->cycle, is_miss);
    miss_rates_add(&thread->rates, rebuild, thread->id, level, event->cycle, is_miss);
}

static void add_flow(Execution *execution, HardwareThread *hardware, const HexagonEvent *event)
{
    CallStack *stack = hardware->running;
    guint32 asid = hardware->current->asid;
    Address from = {asid, event->flow.pc}, to = {asid, event->flow.target};
    call_stack_run(stack, event->cycle);
    if (event->tag == TAG_COF)
        flow_change(stack, from, to, event_flow_type(event));
    else if (event->tag == TAG_CALL)
        flow_call(stack, from, to);
    else if (hardware->handler)
        threads_leave_handler(execution->threads, hardware, event);
    else
        flow_leave_unseen_handler(stack, from, to);
}

static void add_exception(Execution *execution, HardwareThread *hardware, const HexagonEvent *event)
{
    gint64 latency =
        event->tag == TAG_INTT ? requests_add(execution->requests, event, 0) : NO_LATENCY;
    flow_interrupt(hardware->running,
                   (Address){hardware->current->asid, event->exception.return_address});
    threads_enter_handler(execution->threads, hardware, event, latency);
}

/* An event that shows its hardware thread to be running. */
static void execute(Execution *execution, HardwareThread *hardware, const HexagonEvent *event,
                    Row_WEFT_HEXAGON_EVENTS *row)
{
    if (G_UNLIKELY(!hardware->running))
        threads_wake(execution->threads, hardware, event->cycle);
    switch (event->tag) {
    case TAG_DC_HIT_R:
    case TAG_DC_HIT_W:
        add_access(execution, hardware, event, CACHE_DATA, FALSE, row);
        break;
    case TAG_DC_MISS_R:
    case TAG_DC_MISS_W:
        add_access(execution, hardware, event, CACHE_DATA, TRUE, row);
        break;
    case TAG_L2_HIT_R:
    case TAG_L2_HIT_W:
    case TAG_L2_HIT_F:
        add_access(execution, hardware, event, CACHE_L2, FALSE, row);
        break;
    case TAG_L2_MISS_R:
    case TAG_L2_MISS_W:
    case TAG_L2_MISS_F:
        add_access(execution, hardware, event, CACHE_L2, TRUE, row);
        break;
    case TAG_CALL:
    case TAG_COF:
    case TAG_RTE:
        add_flow(execution, hardware, event);
        break;
    case TAG_INTT:
    case TAG_TRAP:
        add_exception(execution, hardware, event);
        break;
    case TAG_ITLB_MISS:
    case TAG_ITLB_WRITE:
    case TAG_DTLB_MISS:
    case TAG_DTLB_WRITE:
        requests_add(execution->requests, event, hardware->current->asid);
        break;
    default:
        break;
    }
}

static void play(Execution *execution, const HexagonEvent *event, Row_WEFT_HEXAGON_EVENTS *row)
{
    HardwareThread *hardware = threads_hardware(execution->threads, event->hardware_thread);
    switch (event->tag) {
    case TAG_SWTS:
        threads_switch(execution->threads, hardware, event,
                       hardware->handler && returns_before_next_switch(execution->stream, event));
        break;
    case TAG_SWTD:
        threads_destroy(execution->threads, event->values[0], event->cycle);
        break;
    case TAG_HTSC:
        set_states(execution, event);
        break;
    case TAG_INTA:
        requests_add(execution->requests, event, 0);
        break;
    case TAG_SWTC:
    case TAG_STSZ:
    case TAG_DLLD:
        break;
    default:
        if (event->tag < TAG_KNOWN_COUNT)
            execute(execution, hardware, event, row);
    }
}

/* Waiting for memory would take more time than all else that an event needs. */
static void prepare_for_later_events(const Execution *execution)
{
    __builtin_prefetch(stream_peek(execution->stream, 3 * EVENTS_AHEAD));
    const HexagonEvent *soon = stream_peek(execution->stream, EVENTS_AHEAD);
    if (!soon || soon->hardware_thread == NO_HARDWARE_THREAD)
        return;
    guint32 asid = threads_asid_on(execution->threads, soon->hardware_thread);
    code_expect(execution->rebuild->code,
                (Address){asid, soon->tag == TAG_CALL ? soon->flow.target : soon->access.pc});
}

void execution_add(Execution *execution, const HexagonEvent *event)
{
    prepare_for_later_events(execution);
    gboolean has_thread = event->hardware_thread != NO_HARDWARE_THREAD;
#define VALUE(i) value_int_if(event_has_value(event, i), (gint64)event->values[i])
    Row_WEFT_HEXAGON_EVENTS row = {.cycle = value_int(event->cycle),
                                   .hardwareThread =
                                       value_int_if(has_thread, event->hardware_thread),
                                   .typeId = value_int(event->tag + 1),
                                   .value0 = VALUE(0),
                                   VALUE(1),
                                   VALUE(2),
                                   VALUE(3),
                                   VALUE(4),
                                   VALUE(5),
                                   .otherFields = value_text(event->text)};
    if (has_thread)
        play(execution, event, &row);
    report_writer_add(execution->rebuild->writer, TABLE_WEFT_HEXAGON_EVENTS, &row);
}
