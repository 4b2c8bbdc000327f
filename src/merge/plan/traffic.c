#include "merge/plan/traffic.h"

#include "base/containers/key_set.h"
#include "base/containers/sorting.h"
#include "base/spool.h"
#include "model/mpi/messages.h"

/* Who cannot finish an operation before this rank has begun it. */
typedef enum {
    HOLDS_NOBODY,
    HOLDS_ALL,
    HOLDS_ROOT,
} Hold;

typedef struct {
    gint64 sequence;
    gint64 began, finished;
    gint32 tag;
    guint8 hold;
    guint8 is_root;
    guint8 waits; /* FALSE for a send, and for what never finished */
} End;

/* The ends that one recording has of one route: a direction between two ranks, or collectives. */
typedef struct {
    gint64 communicator;
    gint32 from, to, job;
    guint8 kind;
    gint64 rank, began;
    guint input, count;
    guint64 offset;
} Run;

struct Traffic {
    Spool *ends;
    Array *runs;
    gboolean is_sorted;
};

Traffic *traffic_new(void)
{
    Traffic *traffic = g_new(Traffic, 1);
    *traffic = (Traffic){spool_new(), array_new(sizeof(Run))};
    return traffic;
}

void traffic_free(Traffic *traffic)
{
    if (!traffic)
        return;
    spool_free(traffic->ends);
    array_unref(traffic->runs);
    g_free(traffic);
}

static gboolean is_usable(gint64 time)
{
    return time > -TRANSIT_TIME_LIMIT && time < TRANSIT_TIME_LIMIT;
}

static Hold hold_of(const Operation *operation)
{
    if (!is_usable(operation->posted.start))
        return HOLDS_NOBODY;
    if (operation->kind == OPERATION_SEND || operation->flow == FLOW_FROM_ALL ||
        (operation->flow == FLOW_FROM_ROOT && operation->is_root))
        return HOLDS_ALL;
    return operation->flow == FLOW_TO_ROOT ? HOLDS_ROOT : HOLDS_NOBODY;
}

static int compare_ends(const void *left, const void *right)
{
    const End *a = left, *b = right;
    return COMPARE(a->tag, b->tag) ?: COMPARE(a->sequence, b->sequence);
}

void traffic_read(Traffic *traffic, Report *report, guint input, gint64 began)
{
    g_autoptr(Operations) read = operations_read(report);
    g_auto(KeySet) routes = {0};
    g_autoptr(GPtrArray) ends_by_route =
        g_ptr_array_new_with_free_func((GDestroyNotify)array_unref);
    guint first_run = traffic->runs->len;
    for (guint i = 0; i < read->operations->len; i++) {
        const Operation *operation = &array_index(read->operations, Operation, i);
        const Channel *channel = &array_index(read->channels, Channel, operation->channel);
        guint32 route = key_set_add(&routes, KEY_OF(channel->communicator, channel->from,
                                                    channel->to, channel->job, operation->kind));
        if (route == ends_by_route->len) {
            Run run = {channel->communicator, channel->from,  channel->to,   channel->job,
                       operation->kind,       .began = began, .input = input};
            if (operation->kind == OPERATION_COLLECTIVE)
                run.rank = report_rank(report, operation->posted.global_tid);
            array_add(traffic->runs, run);
            g_ptr_array_add(ends_by_route, array_new(sizeof(End)));
        }
        Array *ends = ends_by_route->pdata[route];
        *(End *)array_slot(ends, ends->len) = (End){
            .sequence = operation->sequence,
            .began = operation->posted.start,
            .finished = operation->completed.end,
            .tag = channel->tag,
            .hold = hold_of(operation),
            .is_root = operation->is_root,
            .waits = operation->kind != OPERATION_SEND && is_usable(operation->completed.end),
        };
    }
    for (guint route = 0; route < ends_by_route->len; route++) {
        Array *ends = ends_by_route->pdata[route];
        Run *run = &array_index(traffic->runs, Run, first_run + route);
        sort_array(ends, compare_ends);
        run->offset = spool_size(traffic->ends);
        run->count = ends->len;
        spool_append(traffic->ends, ends->data, ends->len * sizeof(End));
    }
}

static int compare_routes(const Run *a, const Run *b)
{
    int order = COMPARE(a->communicator, b->communicator) ?: COMPARE(a->from, b->from);
    return order ?: COMPARE(a->to, b->to);
}

static int compare_sides(const Run *a, const Run *b)
{
    int order = compare_routes(a, b) ?: COMPARE(a->kind, b->kind);
    return order ?: COMPARE(a->rank, b->rank);
}

static int compare_sides_in_time(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    int order = compare_sides(a, b) ?: COMPARE(a->began, b->began);
    return order ?: COMPARE(a->job, b->job);
}

static int compare_routes_of_jobs(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    return compare_routes(a, b) ?: COMPARE(a->job, b->job);
}

/* Afterwards the runs that belong together are neighbours, in order of kind and rank. */
static void sort_runs(Array *runs)
{
    sort_array(runs, compare_sides_in_time);
    Run *all = (Run *)runs->data;
    for (guint i = 0; i < runs->len; i++)
        all[i].job = i && compare_sides(&all[i - 1], &all[i]) == 0 ? all[i - 1].job + 1 : 0;
    sort_array(runs, compare_routes_of_jobs);
}

typedef struct {
    const Traffic *traffic;
    const InputClock *clocks;
    Array *quickest;
    TrafficCount count;
} Pairing;

static End *load_ends(const Traffic *traffic, const Run *run)
{
    End *ends = bulk_new(End, run->count);
    spool_read(traffic->ends, run->offset, ends, run->count * sizeof *ends);
    return ends;
}

static void pair_one_way(Pairing *pairing, const Run *from, const Run *to)
{
    if (from->input == to->input || from->kind == OPERATION_RECEIVE)
        return;
    bulk_autofree End *sources = load_ends(pairing->traffic, from);
    bulk_autofree End *targets = load_ends(pairing->traffic, to);
    g_autoptr(Array) transits = array_sized_new(sizeof(Transit), from->count);
    for (guint s = 0, t = 0; s < from->count && t < to->count;) {
        const End *source = &sources[s], *target = &targets[t];
        int order = compare_ends(source, target);
        s += order <= 0;
        t += order >= 0;
        gboolean holds =
            source->hold == HOLDS_ALL || (source->hold == HOLDS_ROOT && target->is_root);
        if (order != 0 || !holds || !target->waits)
            continue;
        Transit transit = {from->input, to->input, source->began, target->finished};
        array_add(transits, transit);
        pairing->count.early += merged_time(&pairing->clocks[to->input], transit.arrived) <
                                merged_time(&pairing->clocks[from->input], transit.sent);
    }
    pairing->count.transits += transits->len;
    if (pairing->quickest) {
        transits_keep_quickest(transits);
        array_append(pairing->quickest, transits->data, transits->len);
    }
}

static void pair_runs(Pairing *pairing, const Run *a, const Run *b)
{
    pair_one_way(pairing, a, b);
    pair_one_way(pairing, b, a);
}

/* To stay linear, a member of a collective is paired with the first and with the one before it. */
TrafficCount traffic_pair(Traffic *traffic, const InputClock *clocks, Array *quickest)
{
    if (!traffic->is_sorted)
        sort_runs(traffic->runs);
    traffic->is_sorted = TRUE;
    Pairing pairing = {traffic, clocks, quickest};
    const Run *all = (const Run *)traffic->runs->data;
    for (guint i = 1, first = 0; i < traffic->runs->len; i++) {
        if (compare_routes_of_jobs(&all[first], &all[i]) != 0) {
            first = i;
            continue;
        }
        pair_runs(&pairing, &all[first], &all[i]);
        if (i - 1 != first)
            pair_runs(&pairing, &all[i - 1], &all[i]);
    }
    return pairing.count;
}
