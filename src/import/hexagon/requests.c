#include "import/hexagon/requests.h"

#include "base/containers/key_set.h"

enum {
    SMALLEST_PAGE = 1 << 12,
    LARGEST_PAGE = 1 << 24,
    /* Beyond this many interrupts and pages, those that still wait count as never served. */
    MAX_REMEMBERED = 1 << 17,
};

typedef enum {
    FOR_INTERRUPT,
    FOR_ITLB,
    FOR_DTLB,
    SUBJECT_COUNT,
} Subject;

typedef struct {
    Subject subject;
    guint32 asid, number;
    guint hardware_thread;
    gint64 cycle;
    gboolean is_waiting;
} Request;

struct Requests {
    const Rebuild *rebuild;
    gint64 names[SUBJECT_COUNT];
    KeySet keys;
    Array *all;
    guint32 last_missed[SUBJECT_COUNT][HEXAGON_HARDWARE_THREADS];
};

Requests *requests_new(const Rebuild *rebuild)
{
    static const char *const names[] = {HEXAGON_INTERRUPT_REQUEST, HEXAGON_ITLB_REQUEST,
                                        HEXAGON_DTLB_REQUEST};
    Requests *requests = g_new0(Requests, 1);
    requests->rebuild = rebuild;
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
        requests->names[subject] = report_writer_string(rebuild->writer, names[subject]);
    requests->all = array_new(sizeof(Request));
    return requests;
}

void requests_free(Requests *requests)
{
    key_set_clear(&requests->keys);
    array_unref(requests->all);
    g_free(requests);
}

/* Either may be NULL. */
static gint64 write_row(const Requests *requests, const Request *asked, const Request *served)
{
    const Rebuild *rebuild = requests->rebuild;
    const Request *first = asked ?: served, *last = served ?: asked;
    gint64 wait = MAX(last->cycle - first->cycle, 0);
    REPORT_ADD(rebuild->writer, WEFT_HEXAGON_REQUESTS, rebuild_time(rebuild, first->cycle),
               rebuild_time(rebuild, first->cycle + wait),
               value_int(hexagon_hardware_tid(last->hardware_thread)),
               value_int(requests->names[first->subject]), value_int(first->number),
               value_int_if(first->subject != FOR_INTERRUPT, first->asid), value_int(asked != NULL),
               value_int(served != NULL), value_int_if(asked && served, wait));
    return asked && served ? wait : NO_LATENCY;
}

void requests_finish(Requests *requests)
{
    for (guint i = 0; i < requests->all->len; i++) {
        const Request *request = &array_index(requests->all, Request, i);
        if (request->is_waiting)
            write_row(requests, request, NULL);
    }
    array_set_size(requests->all, 0);
    key_set_clear(&requests->keys);
    requests->keys = (KeySet){0};
}

/* Asking again while the first request waits does not restart its clock. */
static void ask(Requests *requests, const Request *request)
{
    if (requests->all->len == MAX_REMEMBERED)
        requests_finish(requests);
    Request *known = array_slot(
        requests->all,
        key_set_add(&requests->keys, KEY_OF(request->subject, request->asid, request->number)));
    requests->last_missed[request->subject][request->hardware_thread] = request->number;
    if (known->is_waiting)
        write_row(requests, request, NULL);
    else
        *known = *request;
}

static Request *find_waiting(const Requests *requests, const Request *like, guint32 number)
{
    guint32 at = key_set_find(&requests->keys, KEY_OF(like->subject, like->asid, number));
    Request *request = at == KEY_ABSENT ? NULL : &array_index(requests->all, Request, at);
    return request && request->is_waiting ? request : NULL;
}

/* The log does not give a page's size. A write to the start of a large one serves a miss in it. */
static Request *find_in_large_page(const Requests *requests, const Request *write)
{
    guint32 missed = requests->last_missed[write->subject][write->hardware_thread];
    for (guint32 size = 4 * SMALLEST_PAGE; size <= LARGEST_PAGE; size *= 4) {
        if ((missed & -size) == write->number)
            return find_waiting(requests, write, missed);
    }
    return NULL;
}

static gint64 serve(Requests *requests, const Request *service)
{
    Request *asked = find_waiting(requests, service, service->number);
    if (!asked && service->subject != FOR_INTERRUPT)
        asked = find_in_large_page(requests, service);
    if (asked)
        asked->is_waiting = FALSE;
    return write_row(requests, asked, service);
}

gint64 requests_add(Requests *requests, const HexagonEvent *event, guint32 asid)
{
    EventTag tag = event->tag;
    Request request = {FOR_INTERRUPT, 0,   event->values[0], event->hardware_thread,
                       event->cycle,  TRUE};
    if (tag != TAG_INTA && tag != TAG_INTT) {
        request.subject = tag == TAG_ITLB_MISS || tag == TAG_ITLB_WRITE ? FOR_ITLB : FOR_DTLB;
        request.asid = asid;
        request.number &= -SMALLEST_PAGE;
    }
    if (tag != TAG_INTA && tag != TAG_ITLB_MISS && tag != TAG_DTLB_MISS)
        return serve(requests, &request);
    ask(requests, &request);
    return NO_LATENCY;
}
