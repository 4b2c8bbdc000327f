#include "model/presents/presents.h"

#include "base/containers/arrays.h"
#include "base/containers/series.h"
#include "model/events/call_filter.h"
#include "model/events/event_search.h"
#include "model/presents/interval_set.h"
#include "report/enums.h"

#define PRESENTS "WEFT_PRESENTS"

enum {
    NEIGHBOURS = 10, /* on each side */
    LEAST_NEIGHBOURS = 4,
    SATURATED_PERCENT = 90,
    IDLE_PERCENT = 25,
};

const GraphicsApi graphics_apis[] = {
    {"OpenGL", EVENT_CLASS_OPENGL_CALL, "OPENGL_API", "OPENGL_WORKLOAD", "KHR_DEBUG_EVENTS"},
    {"Vulkan", EVENT_CLASS_VULKAN_CALL, "VULKAN_API", "VULKAN_WORKLOAD", "VULKAN_WORKLOAD"},
    {"Direct3D 12", EVENT_CLASS_DX12_CALL, "DX12_API", "DX12_WORKLOAD", "DX12_WORKLOAD"},
    {"DXGI", -1, "DXGI_API"}, /* where Nsight puts Direct3D's presents on Windows */
    {0},
};

const char *const pace_names[PACE_COUNT] = {"CPU", "GPU", "Present", "Sleep", "Unknown"};

typedef struct {
    IntervalSet in_api;
    IntervalSet in_api_or_asleep;
} ThreadWaits;

typedef struct {
    Report *report;
    Groups surfaces; /* by process, API and surface */
    Groups gpu_work; /* a IntervalSet, by process */
    Groups waits;    /* by presenting thread */
} Loading;

static void *find_in(const Groups *groups, gint64 key)
{
    guint32 number = key_set_find(&groups->keys, &key, 1);
    return number == KEY_ABSENT ? NULL : array_slot(groups->records, number);
}

/* The arithmetic on such a span cannot overflow. */
static gboolean is_in_range(const TimedEvent *event)
{
    return time_in_range(event->start) && time_in_range(event->end);
}

static void add_present(Loading *loading, const GraphicsApi *api, const char *table,
                        gint64 surface_id, const TimedEvent *call)
{
    if (!is_in_range(call))
        return;
    gint64 process = global_id_process(call->thread);
    Surface *surface = groups_get(&loading->surfaces, KEY_OF(process, (gintptr)api, surface_id));
    if (!surface->presents) {
        *surface = (Surface){api, table, process};
        surface->presents = array_new(sizeof(Present));
    }
    Present present = {{call->start, call->end}, call->thread, call->rowid};
    array_add(surface->presents, present);
    groups_get(&loading->gpu_work, KEY_OF(process));
    groups_get(&loading->waits, KEY_OF(call->thread));
}

static void read_listed_presents(Loading *loading)
{
    static const GraphicsApi unknown = {"Graphics"};
    g_autoptr(EventScan) scan = event_scan_new(loading->report, timed_table(PRESENTS), ALL_TIME,
                                               WITH_THREAD | WITH_ROWID, "eventClass, surfaceId");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        const GraphicsApi *api = graphics_apis;
        while (api->name && api->event_class != call->columns[0].integer)
            api++;
        add_present(loading, api->name ? api : &unknown, PRESENTS, call->columns[1].integer, call);
    }
}

static void add_waits(Loading *loading, const Array *calls, gboolean are_in_api)
{
    foreach(const TimedEvent, call, calls)
    {
        ThreadWaits *waits = is_in_range(call) ? find_in(&loading->waits, call->thread) : NULL;
        if (waits)
            interval_set_add(&waits->in_api_or_asleep, call->start, call->end);
        if (waits && are_in_api)
            interval_set_add(&waits->in_api, call->start, call->end);
    }
}

static void read_calls(Loading *loading, gboolean finds_presents)
{
    Report *report = loading->report;
    g_auto(CallFilter) presents = call_filter_new(report, PRESENT_CALLS);
    g_autoptr(Array) waits = array_new(sizeof(TimedEvent));
    for (const GraphicsApi *api = graphics_apis; api->name; api++) {
        g_autoptr(Array) calls =
            events_matching(report, api->calls, ALL_TIME, WITH_ROWID, WAITING_CALLS);
        array_append(waits, calls->data, calls->len);
        foreach(const TimedEvent, call, calls)
        {
            if (finds_presents && call_filter_match(&presents, call->name))
                add_present(loading, api, api->calls, 0, call);
        }
    }
    add_waits(loading, waits, TRUE);
    if (loading->surfaces.records->len) {
        g_autoptr(Array) sleeps = events_matching(report, "OSRT_API", ALL_TIME, 0, SLEEPING_CALLS);
        add_waits(loading, sleeps, FALSE);
    }
}

/* Of every API, since one may run on another. A marker can span the gaps between workloads. */
static void read_gpu_work(Loading *loading)
{
    for (const GraphicsApi *api = graphics_apis; api->workloads; api++) {
        g_autoptr(EventScan) scan = event_scan_new(loading->report, timed_table(api->workloads),
                                                   ALL_TIME, WITH_THREAD, NULL);
        for (const TimedEvent *event; (event = event_scan_next(scan));) {
            IntervalSet *work = find_in(&loading->gpu_work, global_id_process(event->thread));
            if (work && is_in_range(event))
                interval_set_add(work, event->start, event->end);
        }
    }
    foreach(IntervalSet, work, loading->gpu_work.records) interval_set_seal(work, NULL);
    for (guint i = 0; i < loading->waits.records->len; i++) {
        ThreadWaits *waits = array_slot(loading->waits.records, i);
        const IntervalSet *work =
            find_in(&loading->gpu_work, global_id_process(*key_set_key(&loading->waits.keys, i)));
        interval_set_seal(&waits->in_api, work);
        interval_set_seal(&waits->in_api_or_asleep, work);
    }
}

static Pace pace_of(const Present *present, const ThreadWaits *waits)
{
    gint64 time = present_interval(present);
    if (present->gpu_time > 0 && 100 * present->gpu_time >= SATURATED_PERCENT * time)
        return PACE_GPU;
    gint64 both_idle = interval_set_time_alone(&waits->in_api_or_asleep, present->span);
    if (100 * both_idle <= IDLE_PERCENT * time)
        return present->gpu_time > present->cpu_time ? PACE_GPU : PACE_CPU;
    if (2 * interval_set_time_alone(&waits->in_api, present->span) < both_idle)
        return PACE_SLEEP;
    return present->gpu_time < 0 ? PACE_UNKNOWN : PACE_PRESENT;
}

static gint64 usual_time(const Array *presents, guint index)
{
    gint64 times[2 * NEIGHBOURS];
    size_t count = 0;
    guint end = MIN(presents->len, index + NEIGHBOURS + 1);
    for (guint i = index > NEIGHBOURS ? index - NEIGHBOURS : 1; i < end; i++) {
        if (i != index)
            times[count++] = present_interval(&array_index(presents, Present, i));
    }
    return count < LEAST_NEIGHBOURS ? 0 : select_value(times, count, count / 2, NULL);
}

static int compare_ends(const void *left, const void *right)
{
    return COMPARE(((const Present *)left)->span.end, ((const Present *)right)->span.end);
}

static void measure_presents(const Loading *loading, const Surface *surface)
{
    sort_array(surface->presents, compare_ends);
    Present *presents = (Present *)surface->presents->data;
    const IntervalSet *work = find_in(&loading->gpu_work, surface->process);
    for (guint i = 1; i < surface->presents->len; i++) {
        Present *present = &presents[i];
        const ThreadWaits *waits = find_in(&loading->waits, present->thread);
        present->span.start = presents[i - 1].span.end;
        present->cpu_time =
            present_interval(present) - interval_set_time(&waits->in_api_or_asleep, present->span);
        present->gpu_time = work->pieces ? interval_set_time(work, present->span) : -1;
        present->pace = pace_of(present, waits);
    }
    for (guint i = 1; i < surface->presents->len; i++)
        presents[i].usual_time = usual_time(surface->presents, i);
}

static int compare_owners(const Surface *a, const Surface *b)
{
    return COMPARE((guint64)a->process, (guint64)b->process) ?: strcmp(a->api->name, b->api->name);
}

static int compare_surfaces(const void *left, const void *right)
{
    const Surface *a = left, *b = right;
    return compare_owners(a, b) ?: compare_ends(a->presents->data, b->presents->data);
}

static void number_surfaces(Array *all)
{
    sort_array(all, compare_surfaces);
    foreach(Surface, surface, all)
    {
        gboolean is_first = surface == (Surface *)all->data || compare_owners(surface - 1, surface);
        surface->number = is_first ? 1 : surface[-1].number + 1;
        surface->is_only_one = is_first;
        if (!is_first)
            surface[-1].is_only_one = FALSE;
    }
}

static void clear_surface(void *surface)
{
    array_unref(((Surface *)surface)->presents);
}

static void clear_waits(void *data)
{
    ThreadWaits *waits = data;
    interval_set_clear(&waits->in_api);
    interval_set_clear(&waits->in_api_or_asleep);
}

static void *load_surfaces(Report *report)
{
    Loading loading = {report, groups_init(sizeof(Surface), clear_surface),
                       groups_init(sizeof(IntervalSet), (GDestroyNotify)interval_set_clear),
                       groups_init(sizeof(ThreadWaits), clear_waits)};
    read_listed_presents(&loading);
    Array *all = array_ref(loading.surfaces.records);
    if (all->len || !report_is_from_weft(report))
        read_calls(&loading, !all->len);
    if (all->len)
        read_gpu_work(&loading);
    foreach(const Surface, surface, all) measure_presents(&loading, surface);
    number_surfaces(all);
    groups_clear(&loading.surfaces);
    groups_clear(&loading.waits);
    groups_clear(&loading.gpu_work);
    return all;
}

const Array *report_surfaces(Report *report)
{
    static const ReportCache cache = {load_surfaces, (GDestroyNotify)array_unref};
    return report_cached(report, &cache);
}

const char *surface_title(Report *report, const Surface *surface, const char *what)
{
    return surface->is_only_one ? report_intern_printf(report, "%s %s", surface->api->name, what)
                                : report_intern_printf(report, "%s %s, window %u",
                                                       surface->api->name, what, surface->number);
}
