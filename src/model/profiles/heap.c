#include "model/profiles/heap.h"

#include "base/containers/arrays.h"
#include "model/events/gpu_work.h"
#include "model/stacks/python_frames.h"
#include "report/heap.h"

enum {
    /* Of ENUM_CUDA_MEM_KIND. */
    MEMORY_PAGEABLE = 0,
    MEMORY_PINNED = 1,
};

/* What a site has done since its last change, and what it holds now. */
typedef struct {
    gint64 time;
    guint32 site;
    guint32 ending; /* a HeapEnding */
    HeapAmount allocated, held;
    gint64 short_lived, faulted;
    double variance;
} Change;

typedef struct {
    Array *changes; /* in order of time */
    Groups sites;   /* HeapSite, without totals */
} History;

static History *history_new(void)
{
    History *history = g_new(History, 1);
    *history = (History){array_new(sizeof(Change)), groups_init(sizeof(HeapSite), NULL)};
    return history;
}

static void history_free(void *data)
{
    History *history = data;
    array_unref(history->changes);
    groups_clear(&history->sites);
    g_free(history);
}

static guint32 number_site(History *history, gint64 thread, gint64 stack_id, guint32 stack)
{
    guint32 number = key_set_add(&history->sites.keys, KEY_OF(thread, stack_id));
    *(HeapSite *)array_slot(history->sites.records, number) =
        (HeapSite){thread, stack, {G_MAXINT64, G_MININT64}};
    return number;
}

/* No heap is this large, and below it no sum over sites overflows. */
static gint64 amount_of(const ScanValue *value)
{
    return CLAMP(value->integer, 0, (gint64)1 << 50);
}

static void *load_processes(Report *report)
{
    History *history = history_new();
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_HEAP_CHANGES",
                 "start, globalTid, stackId, ending, allocatedBytes, allocations, heldBytes, "
                 "heldBlocks, shortLived, faultedBytes, standardError");
    const Stacks *stacks = NULL;
    for (const ScanValue *row; (row = scan_next(scan));) {
        stacks = stacks ?: report_stacks(report, STACKS_OF_SAMPLES);
        double error = (double)amount_of(&row[10]);
        Change change = {row[0].integer,
                         number_site(history, row[1].integer, row[2].integer,
                                     stacks_find(stacks, row[2].integer)),
                         CLAMP(row[3].integer, HEAP_GOES_ON, HEAP_ENDS_OTHERWISE),
                         {amount_of(&row[4]), amount_of(&row[5])},
                         {amount_of(&row[6]), amount_of(&row[7])},
                         amount_of(&row[8]),
                         amount_of(&row[9]),
                         error * error};
        array_add(history->changes, change);
    }
    sort_by_time(history->changes);
    return history;
}

typedef struct {
    gint64 time, process, device, address, bytes, correlation;
    gboolean is_release;
} GpuEvent;

static Array *read_gpu_events(Report *report)
{
    Array *events = array_new(sizeof(GpuEvent));
    g_autoptr(Scan) scan = scan_new(
        report, "CUDA_GPU_MEMORY_USAGE_EVENTS",
        "start, globalPid, deviceId, address, bytes, correlationId, memoryOperationType, memKind");
    for (const ScanValue *row; (row = scan_next(scan));) {
        gboolean is_hosts = !scan_is_null(&row[7]) &&
                            (row[7].integer == MEMORY_PAGEABLE || row[7].integer == MEMORY_PINNED);
        GpuEvent event = {row[0].integer,     row[1].integer,
                          row[2].integer,     row[3].integer,
                          amount_of(&row[4]), scan_is_null(&row[5]) ? NO_ID : row[5].integer,
                          row[6].integer != 0};
        array_append(events, &event, !is_hosts);
    }
    sort_by_time(events);
    return events;
}

static guint32 site_of_gpu_event(History *history, Report *report, const GpuEvent *event)
{
    const CudaCall *call = report_cuda_call(report, event->process, event->correlation);
    guint32 stack =
        call ? stacks_find(report_stacks(report, STACKS_OF_CUDA_CALLS), call->callchain) : 0;
    return number_site(history, call ? call->thread : event->process, stack, stack);
}

static void add_gpu_change(History *history, Array *held, Change change, HeapAmount more)
{
    HeapAmount *now = array_slot(held, change.site);
    change.held = *now =
        (HeapAmount){saturating_add(now->bytes, more.bytes), now->blocks + more.blocks};
    array_add(history->changes, change);
}

static void *load_gpus(Report *report)
{
    typedef struct {
        gboolean is_live;
        guint32 site;
        gint64 time, bytes;
    } Block;
    History *history = history_new();
    g_autoptr(Array) events = read_gpu_events(report);
    g_autoptr(Array) held = array_new(sizeof(HeapAmount));
    g_auto(Groups) blocks = groups_init(sizeof(Block), NULL);
    foreach(const GpuEvent, event, events)
    {
        Block *block = groups_get(&blocks, KEY_OF(event->process, event->device, event->address));
        if (block->is_live) {
            gboolean was_brief = time_between(block->time, event->time) < HEAP_SHORT_LIFE_NS;
            add_gpu_change(history, held,
                           (Change){event->time, block->site, .short_lived = was_brief},
                           (HeapAmount){-block->bytes, -1});
        }
        block->is_live = !event->is_release;
        if (event->is_release)
            continue;
        *block =
            (Block){TRUE, site_of_gpu_event(history, report, event), event->time, event->bytes};
        HeapAmount amount = {event->bytes, 1};
        add_gpu_change(history, held, (Change){event->time, block->site, .allocated = amount},
                       amount);
    }
    return history;
}

static void add_amount(HeapAmount *sum, HeapAmount more)
{
    sum->bytes = saturating_add(sum->bytes, more.bytes);
    sum->blocks = saturating_add(sum->blocks, more.blocks);
}

static void add_totals(HeapTotals *sum, const HeapTotals *more)
{
    add_amount(&sum->allocated, more->allocated);
    add_amount(&sum->at_start, more->at_start);
    add_amount(&sum->at_peak, more->at_peak);
    add_amount(&sum->at_end, more->at_end);
    sum->leaked = saturating_add(sum->leaked, more->leaked);
    sum->short_lived = saturating_add(sum->short_lived, more->short_lived);
    sum->faulted = saturating_add(sum->faulted, more->faulted);
    sum->most = saturating_add(sum->most, more->most);
    sum->grown = saturating_add(sum->grown, more->grown);
    sum->variance += more->variance;
}

static HeapAmount held_after(const Change *change)
{
    return change->ending ? (HeapAmount){0} : change->held;
}

/* Changes of one moment count together, and what is held as a stretch begins may be its peak. */
static gint64 find_peak(const History *history, const guint8 *is_wanted, TimeWindow window)
{
    g_autofree gint64 *held = g_new0(gint64, history->sites.records->len);
    gint64 total = 0, peak = 0, peak_time = window.start;
    foreach(const Change, change, history->changes)
    {
        if (change->time > window.end)
            break;
        gint64 bytes = is_wanted[change->site] ? held_after(change).bytes : 0;
        total = saturating_add(total, bytes - held[change->site]);
        held[change->site] = bytes;
        gint64 next = change + 1 < change_end ? change[1].time : G_MAXINT64;
        if (total > peak && next > change->time && window_touches(window, change->time, next - 1)) {
            peak = total;
            peak_time = window_first_moment(window, change->time);
        }
    }
    return peak_time;
}

/* When a site first held its most, and when it then fell by over a tenth. */
typedef struct {
    gint64 top_time, fall_time;
} Course;

static gboolean is_near_top(const HeapTotals *totals)
{
    return totals->at_end.bytes >= totals->most - totals->most / 10;
}

static void follow_course(Course *course, HeapTotals *totals, gint64 time)
{
    if (totals->at_end.bytes > totals->most) {
        totals->most = totals->at_end.bytes;
        course->top_time = time;
    }
    course->fall_time = is_near_top(totals) ? G_MAXINT64 : MIN(course->fall_time, time);
}

/* Interpreters and destructors free at the last what has grown for most of a process's life. */
static gint64 growth_of(const HeapSite *site, const Course *course, TimeWindow life)
{
    const HeapTotals *totals = &site->totals;
    gint64 length = time_between(life.start, life.end);
    gboolean is_cleaned_up = time_between(course->fall_time, life.end) < length / 10 &&
                             time_between(site->span.start, course->top_time) > length / 2;
    gint64 kept = is_near_top(totals) ? totals->at_end.bytes : is_cleaned_up ? totals->most : 0;
    return MAX(kept - totals->at_start.bytes, 0);
}

static void apply(Heap *heap, const Change *change, TimeWindow window)
{
    HeapSite *site = &array_index(heap->sites, HeapSite, change->site);
    HeapTotals *totals = &site->totals;
    if (change->time <= heap->peak_time)
        totals->at_peak = held_after(change);
    if (change->time < window.start) {
        totals->at_start = totals->at_end = held_after(change);
        totals->most = totals->at_start.bytes;
        return;
    }
    totals->at_end = change->held;
    gboolean is_whole = window.start <= 0 && !window_has_gaps(window);
    if (change->ending == HEAP_ENDS_BY_EXIT && is_whole) {
        heap->knows_leaks = TRUE;
        totals->leaked = change->held.bytes;
    }
    if (!window_touches(window, change->time, change->time))
        return;
    if (change->allocated.bytes || change->allocated.blocks)
        site->span = (TimeWindow){MIN(site->span.start, change->time), change->time};
    add_totals(totals, &(HeapTotals){change->allocated, .short_lived = change->short_lived,
                                     change->faulted, .variance = change->variance});
}

Heap *heap_new(Report *report, HeapKind kind, ProfileQuery query)
{
    static const ReportCache caches[] = {[HEAP_OF_PROCESSES] = {load_processes, history_free},
                                         [HEAP_OF_GPUS] = {load_gpus, history_free}};
    const History *history = report_cached(report, &caches[kind]);
    Heap *heap = g_new(Heap, 1);
    *heap = (Heap){report, kind == HEAP_OF_GPUS ? STACKS_OF_CUDA_CALLS : STACKS_OF_SAMPLES,
                   array_copy(history->sites.records)};
    HeapSite *sites = (HeapSite *)heap->sites->data;
    g_autofree guint8 *is_wanted = g_new0(guint8, heap->sites->len);
    for (guint i = 0; i < heap->sites->len; i++)
        is_wanted[i] = window_has_thread(query.window, sites[i].thread) &&
                       (!query.wants || query.wants(sites[i].thread, query.data));
    heap->peak_time = find_peak(history, is_wanted, query.window);
    g_autofree Course *courses = g_new0(Course, heap->sites->len);
    g_auto(Groups) lives = groups_init(sizeof(TimeWindow), NULL); /* by process */
    foreach(const Change, change, history->changes)
    {
        if (change->time > query.window.end || !is_wanted[change->site])
            continue;
        HeapSite *site = &sites[change->site];
        apply(heap, change, query.window);
        follow_course(&courses[change->site], &site->totals, change->time);
        guint known = lives.records->len;
        TimeWindow *life = groups_get(&lives, KEY_OF(global_id_process(site->thread)));
        life->start =
            known < lives.records->len ? MAX(change->time, query.window.start) : life->start;
        life->end = change->time;
    }
    guint kept = 0;
    foreach(HeapSite, site, heap->sites)
    {
        const TimeWindow *life = groups_get(&lives, KEY_OF(global_id_process(site->thread)));
        site->totals.grown = growth_of(site, &courses[site - sites], *life);
        const HeapTotals *totals = &site->totals;
        add_totals(&heap->totals, totals);
        if (totals->allocated.bytes || totals->allocated.blocks || totals->at_start.bytes ||
            totals->at_peak.bytes || totals->at_end.bytes)
            sites[kept++] = *site;
    }
    array_set_size(heap->sites, kept);
    return heap;
}

void heap_free(Heap *heap)
{
    if (!heap)
        return;
    array_unref(heap->sites);
    g_free(heap);
}

static gint64 heaviest_amount(const HeapTotals *totals)
{
    return MAX(totals->allocated.bytes, totals->at_peak.bytes);
}

/* A module is loaded once, so what it keeps is no growth. */
static gboolean is_import(const Heap *heap, const Stacks *stacks, guint32 stack)
{
    return stacks->stacks[stack].has_python &&
           python_place_of(heap->report, stacks, stack).activity == PYTHON_IMPORTING;
}

Array *heap_places(const Heap *heap, PlaceKind kind, gboolean by_process)
{
    g_auto(Groups) places = groups_init(sizeof(HeapPlace), NULL);
    g_autoptr(Array) heaviest = array_new(sizeof(gint64));
    const Stacks *stacks = report_stacks(heap->report, heap->stacks);
    g_autofree const Frame **frames = g_new0(const Frame *, stacks->stack_count);
    foreach(const HeapSite, site, heap->sites)
    {
        const Frame **known = &frames[site->stack];
        const Frame *frame = *known = *known ?: stacks_allocating_frame(stacks, site->stack);
        CodePlace code = frame ? code_place(heap->report, frame, kind) : (CodePlace){0};
        gint64 process = by_process ? global_id_process(site->thread) : 0;
        guint32 number = key_set_add(&places.keys, KEY_OF(CODE_PLACE_KEY(code), process));
        gboolean is_new = number == places.records->len;
        HeapPlace *place = array_slot(places.records, number);
        gint64 *most = array_slot(heaviest, number);
        place->span = is_new ? site->span
                             : (TimeWindow){MIN(place->span.start, site->span.start),
                                            MAX(place->span.end, site->span.end)};
        if (is_new || heaviest_amount(&site->totals) > *most) {
            *most = heaviest_amount(&site->totals);
            *place = (HeapPlace){code, frame, site->thread, place->span, place->totals};
        }
        HeapTotals totals = site->totals;
        if (totals.grown && is_import(heap, stacks, site->stack))
            totals.grown = 0;
        add_totals(&place->totals, &totals);
    }
    return array_ref(places.records);
}

Profile *profile_of_heap(Report *report, ProfileQuery query, HeapKind kind, HeapMeasure measure)
{
    static const WeightNames names[] = {
        [HEAP_ALLOCATED] = {"alloc_space", "alloc_objects", "allocated"},
        [HEAP_AT_PEAK] = {"inuse_space", "inuse_objects", "held at the peak"},
        [HEAP_AT_END] = {"inuse_space", "inuse_objects", "held at the end"},
    };
    g_autoptr(Heap) heap = heap_new(report, kind, query);
    /* The sites have been chosen, and what they hold has no one time. */
    Profile *profile = profile_new(report,
                                   (ProfileQuery){ALL_TIME, query.with_inlined, query.by_thread,
                                                  .with_interpreter = query.with_interpreter},
                                   UNIT_BYTES, NULL);
    profile->names = names[measure];
    foreach(const HeapSite, site, heap->sites)
    {
        const HeapTotals *totals = &site->totals;
        HeapAmount amount = measure == HEAP_ALLOCATED ? totals->allocated
                            : measure == HEAP_AT_PEAK ? totals->at_peak
                                                      : totals->at_end;
        if (!amount.bytes)
            continue;
        StackSite stack = {heap->stacks, site->stack, .skips_allocator = TRUE};
        profile_add(profile,
                    (WeightedStack){site->thread, heap->peak_time, profile_stack_of(profile, stack),
                                    amount.bytes, amount.blocks});
    }
    return profile_finish(profile);
}
