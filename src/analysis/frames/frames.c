#include "analysis/frames/frames.h"

#include "analysis/frames/cover.h"
#include "analysis/rules/call_filter.h"
#include "analysis/stats/common.h"

#define PRESENTS "WEFT_PRESENTS"

enum {
    NEIGHBOURS = 10, /* on each side */
    LEAST_NEIGHBOURS = 4,
    SATURATED_PERCENT = 90,
    IDLE_PERCENT = 25,
};

const char *const pace_names[PACE_COUNT] = {"CPU", "GPU", "Present", "Sleep", "Unknown"};

typedef struct {
    Cover in_api;
    Cover in_api_or_asleep;
} ThreadWaits;

typedef struct {
    Report *report;
    Groups series;   /* by process, API and surface */
    Groups gpu_work; /* a Cover, by process */
    Groups waits;    /* by presenting thread */
} Loading;

static void *find_in(const Groups *groups, gint64 key)
{
    guint32 number = key_set_find(&groups->keys, &key, 1);
    return number == KEY_ABSENT ? NULL : array_slot(groups->records, number);
}

static void add_present(Loading *loading, const GraphicsApi *api, const char *table, gint64 surface,
                        const TimedCall *call)
{
    gint64 process = global_id_process(call->thread);
    FrameSeries *series = groups_get(&loading->series, KEY_OF(process, (gintptr)api, surface));
    if (!series->frames)
        *series = (FrameSeries){api, table, process,
                                .frames = g_array_new(FALSE, FALSE, sizeof(ShownFrame))};
    ShownFrame frame = {{call->start, call->end}, call->thread, call->rowid};
    g_array_append_val(series->frames, frame);
    groups_get(&loading->gpu_work, KEY_OF(process));
    groups_get(&loading->waits, KEY_OF(call->thread));
}

static void read_listed_presents(Loading *loading)
{
    g_autoptr(Scan) scan =
        scan_new(loading->report, PRESENTS, "start, end, globalTid, rowid, eventClass, surfaceId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        static const GraphicsApi unknown = {"Graphics"};
        const GraphicsApi *api = graphics_apis;
        while (api->name && api->event_class != row[4].integer)
            api++;
        TimedCall call = {row[0].integer, MAX(row[0].integer, row[1].integer), row[2].integer,
                          row[3].integer};
        if (span_is_sound(call.start, call.end))
            add_present(loading, api->name ? api : &unknown, PRESENTS, row[5].integer, &call);
    }
}

static void add_waits(Loading *loading, const GArray *calls, gboolean are_in_api)
{
    foreach(const TimedCall, call, calls)
    {
        ThreadWaits *waits = find_in(&loading->waits, call->thread);
        if (waits)
            cover_add(&waits->in_api_or_asleep, call->start, call->end);
        if (waits && are_in_api)
            cover_add(&waits->in_api, call->start, call->end);
    }
}

static void read_calls(Loading *loading, gboolean finds_presents)
{
    Report *report = loading->report;
    g_auto(CallFilter) presents = call_filter_new(report, PRESENT_CALLS);
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(TimedCall));
    for (const GraphicsApi *api = graphics_apis; api->name; api++) {
        g_autoptr(GArray) calls = calls_matching(report, api->calls, WAITING_CALLS);
        g_array_append_vals(waits, calls->data, calls->len);
        foreach(const TimedCall, call, calls)
        {
            if (finds_presents && call_filter_match(&presents, call->name))
                add_present(loading, api, api->calls, 0, call);
        }
    }
    add_waits(loading, waits, TRUE);
    if (loading->series.records->len) {
        g_autoptr(GArray) sleeps = calls_matching(report, "OSRT_API", SLEEPING_CALLS);
        add_waits(loading, sleeps, FALSE);
    }
}

/* Of every API, since one may run on another. A marker can span the gaps between workloads. */
static void read_gpu_work(Loading *loading)
{
    for (const GraphicsApi *api = graphics_apis; api->workloads; api++) {
        g_autoptr(Scan) scan =
            scan_new(loading->report, api->workloads, "start, end, globalTid, textId");
        for (const ScanValue *row; (row = scan_next(scan));) {
            Cover *work = find_in(&loading->gpu_work, global_id_process(row[2].integer));
            if (work && scan_is_null(&row[3]) && span_is_sound(row[0].integer, row[1].integer))
                cover_add(work, row[0].integer, row[1].integer);
        }
    }
    foreach(Cover, work, loading->gpu_work.records) cover_seal(work, NULL);
    for (guint i = 0; i < loading->waits.records->len; i++) {
        ThreadWaits *waits = array_slot(loading->waits.records, i);
        const Cover *work =
            find_in(&loading->gpu_work, global_id_process(*key_set_key(&loading->waits.keys, i)));
        cover_seal(&waits->in_api, work);
        cover_seal(&waits->in_api_or_asleep, work);
    }
}

static Pace pace_of(const ShownFrame *frame, const ThreadWaits *waits)
{
    gint64 time = frame_time(frame);
    if (frame->gpu_time > 0 && 100 * frame->gpu_time >= SATURATED_PERCENT * time)
        return PACE_GPU;
    gint64 both_idle = cover_time_alone(&waits->in_api_or_asleep, frame->span);
    if (100 * both_idle <= IDLE_PERCENT * time)
        return frame->gpu_time > frame->cpu_time ? PACE_GPU : PACE_CPU;
    if (2 * cover_time_alone(&waits->in_api, frame->span) < both_idle)
        return PACE_SLEEP;
    return frame->gpu_time < 0 ? PACE_UNKNOWN : PACE_PRESENT;
}

static gint64 usual_time(const GArray *frames, guint index)
{
    gint64 times[2 * NEIGHBOURS];
    Series around = {times};
    guint end = MIN(frames->len, index + NEIGHBOURS + 1);
    for (guint i = index > NEIGHBOURS ? index - NEIGHBOURS : 1; i < end; i++) {
        if (i != index)
            times[around.count++] = frame_time(&g_array_index(frames, ShownFrame, i));
    }
    return around.count < LEAST_NEIGHBOURS ? 0 : series_select(&around, around.count / 2, NULL);
}

static int compare_ends(const void *left, const void *right)
{
    return COMPARE(((const ShownFrame *)left)->span.end, ((const ShownFrame *)right)->span.end);
}

static void measure_frames(const Loading *loading, const FrameSeries *series)
{
    sort_array(series->frames, compare_ends);
    ShownFrame *frames = (ShownFrame *)series->frames->data;
    const Cover *work = find_in(&loading->gpu_work, series->process);
    for (guint i = 1; i < series->frames->len; i++) {
        ShownFrame *frame = &frames[i];
        const ThreadWaits *waits = find_in(&loading->waits, frame->thread);
        frame->span.start = frames[i - 1].span.end;
        frame->cpu_time = frame_time(frame) - cover_time(&waits->in_api_or_asleep, frame->span);
        frame->gpu_time = work->pieces ? cover_time(work, frame->span) : -1;
        frame->pace = pace_of(frame, waits);
    }
    for (guint i = 1; i < series->frames->len; i++)
        frames[i].usual_time = usual_time(series->frames, i);
}

static int compare_owners(const FrameSeries *a, const FrameSeries *b)
{
    return COMPARE((guint64)a->process, (guint64)b->process) ?: strcmp(a->api->name, b->api->name);
}

static int compare_series(const void *left, const void *right)
{
    const FrameSeries *a = left, *b = right;
    return compare_owners(a, b) ?: compare_ends(a->frames->data, b->frames->data);
}

static void number_windows(GArray *all)
{
    sort_array(all, compare_series);
    foreach(FrameSeries, series, all)
    {
        gboolean is_first =
            series == (FrameSeries *)all->data || compare_owners(series - 1, series);
        series->window = is_first ? 1 : series[-1].window + 1;
        series->is_only_window = is_first;
        if (!is_first)
            series[-1].is_only_window = FALSE;
    }
}

static void clear_series(void *series)
{
    g_array_unref(((FrameSeries *)series)->frames);
}

static void clear_waits(void *data)
{
    ThreadWaits *waits = data;
    cover_clear(&waits->in_api);
    cover_clear(&waits->in_api_or_asleep);
}

static void *load_series(Report *report)
{
    Loading loading = {report, groups_init(sizeof(FrameSeries), clear_series),
                       groups_init(sizeof(Cover), (GDestroyNotify)cover_clear),
                       groups_init(sizeof(ThreadWaits), clear_waits)};
    read_listed_presents(&loading);
    GArray *all = g_array_ref(loading.series.records);
    if (all->len || !report_is_from_weft(report))
        read_calls(&loading, !all->len);
    if (all->len)
        read_gpu_work(&loading);
    foreach(const FrameSeries, series, all) measure_frames(&loading, series);
    number_windows(all);
    groups_clear(&loading.series);
    groups_clear(&loading.waits);
    groups_clear(&loading.gpu_work);
    return all;
}

const GArray *report_frame_series(Report *report)
{
    static const ReportCache cache = {load_series, (GDestroyNotify)g_array_unref};
    return report_cached(report, &cache);
}

const char *frame_series_title(Report *report, const FrameSeries *series, const char *what)
{
    return series->is_only_window ? report_intern_printf(report, "%s %s", series->api->name, what)
                                  : report_intern_printf(report, "%s %s, window %u",
                                                         series->api->name, what, series->window);
}
