#include "merge/plan/align.h"

#include "base/containers/sorting.h"

#define MAX_STRETCH 0.05
/* If every delay can be this long, the messages constrain the clocks too little to centre them. */
#define WIDE_MARGIN ((gint64)1000000000)
#define MAX_DELAY ((gint64)1 << 62)
#define NO_EDGE G_MAXUINT

enum {
    SEARCH_STEPS = 90,
};

static int compare_sent(const void *left, const void *right)
{
    const Transit *a = left, *b = right;
    return COMPARE(a->sent, b->sent) ?: COMPARE(a->arrived, b->arrived);
}

static gboolean lies_below(const Transit *first, const Transit *middle, const Transit *last)
{
    return (__int128)(middle->arrived - first->arrived) * (last->sent - first->sent) <
           (__int128)(last->arrived - first->arrived) * (middle->sent - first->sent);
}

/* The lower convex hull of arrival over sending. */
void transits_keep_quickest(Array *transits)
{
    sort_array(transits, compare_sent);
    Transit *all = (Transit *)transits->data;
    guint kept = 0;
    for (guint i = 0; i < transits->len; i++) {
        if (kept && all[i].sent == all[kept - 1].sent)
            continue;
        while (kept >= 2 && !lies_below(&all[kept - 2], &all[kept - 1], &all[i]))
            kept--;
        all[kept++] = all[i];
    }
    array_set_size(transits, kept);
}

/* A transit between two nodes, in the merged report's time as it stands. */
typedef struct {
    guint from, to;
    gint64 sent, delay;
} Edge;

/* A node is a set of clocks that move together: those of one source, or one alone. */
typedef struct {
    InputClock *clocks;
    guint count;
    const Array *transits;
    gboolean by_source;
    Array *edges;
} Graph;

static guint node_of(const Graph *graph, guint clock)
{
    return graph->by_source ? graph->clocks[clock].source : clock;
}

static guint low_node(const Edge *edge)
{
    return MIN(edge->from, edge->to);
}

static guint high_node(const Edge *edge)
{
    return MAX(edge->from, edge->to);
}

static int compare_pairs(const void *left, const void *right)
{
    return COMPARE(low_node(left), low_node(right)) ?: COMPARE(high_node(left), high_node(right));
}

/* Returns the least delay, or 0 if none is negative. */
static gint64 measure_edges(Graph *graph)
{
    gint64 least = 0;
    array_set_size(graph->edges, 0);
    for (guint i = 0; i < graph->transits->len; i++) {
        const Transit *transit = &array_index(graph->transits, Transit, i);
        Edge edge = {node_of(graph, transit->from), node_of(graph, transit->to),
                     merged_time(&graph->clocks[transit->from], transit->sent)};
        if (edge.from == edge.to)
            continue;
        const InputClock *receiver = &graph->clocks[transit->to];
        gint64 delay = time_between(edge.sent, merged_time(receiver, transit->arrived));
        /* Stretched times are rounded, which may cost a transit that was not kept a nanosecond. */
        gboolean rounds = receiver->stretch != 0 || graph->clocks[transit->from].stretch != 0;
        edge.delay = CLAMP(delay, -MAX_DELAY, MAX_DELAY) - 2 * rounds;
        least = MIN(least, edge.delay);
        array_add(graph->edges, edge);
    }
    sort_array(graph->edges, compare_pairs);
    return least;
}

/* Disjoint sets of nodes. The root of each is its lowest node. */
typedef struct {
    guint parent;
    double gain; /* the logarithm of how much faster than its parent a node's clock runs */
} Member;

static Member *members_new(guint count)
{
    Member *members = g_new0(Member, count);
    for (guint i = 0; i < count; i++)
        members[i] = (Member){i};
    return members;
}

/* Afterwards the node's parent is that root. */
static guint find_root(Member *members, guint node)
{
    Member *member = &members[node];
    while (members[member->parent].parent != member->parent) {
        member->gain += members[member->parent].gain;
        member->parent = members[member->parent].parent;
    }
    return member->parent;
}

static void join(Member *members, guint slow, guint fast, double gain)
{
    guint slow_root = find_root(members, slow), fast_root = find_root(members, fast);
    gain += members[slow].gain - members[fast].gain;
    if (slow_root < fast_root)
        members[fast_root] = (Member){slow_root, gain};
    else if (fast_root < slow_root)
        members[slow_root] = (Member){fast_root, -gain};
}

/* The mean delay, rounded down, around a cycle of the edges that last raised each node. */
static gboolean find_cycle(const Graph *graph, const guint *raised_by, gint64 *mean)
{
    const Edge *edges = (const Edge *)graph->edges->data;
    g_autofree guint *walk_of = g_new0(guint, graph->count);
    for (guint walk = 1; walk <= graph->count; walk++) {
        guint node = walk - 1;
        for (; !walk_of[node] && raised_by[node] != NO_EDGE; node = edges[raised_by[node]].from)
            walk_of[node] = walk;
        if (walk_of[node] != walk)
            continue;
        __int128 total = 0, length = 0;
        for (guint at = node; !length || at != node; at = edges[raised_by[at]].from, length++)
            total += edges[raised_by[at]].delay;
        *mean = (gint64)(total / length - (total % length < 0));
        return TRUE;
    }
    return FALSE;
}

/*
 * Bellman and Ford's method: raises nodes until every delay is at least `*margin`. If a cycle rules
 * that out, it lowers `*margin` to what the cycle allows, and is FALSE.
 */
static gboolean raise_nodes(const Graph *graph, gint64 *margin, __int128 *shifts)
{
    g_autofree guint *raised_by = g_new(guint, graph->count);
    for (guint i = 0; i < graph->count; i++) {
        shifts[i] = 0;
        raised_by[i] = NO_EDGE;
    }
    guint edge_count = graph->edges->len;
    for (gboolean changed = TRUE, backwards = FALSE; changed; backwards = !backwards) {
        changed = FALSE;
        for (guint step = 0; step < edge_count; step++) {
            guint i = backwards ? edge_count - 1 - step : step;
            const Edge *edge = &array_index(graph->edges, Edge, i);
            __int128 needed = shifts[edge->from] + *margin - edge->delay;
            if (shifts[edge->to] < needed) {
                shifts[edge->to] = needed;
                raised_by[edge->to] = i;
                changed = TRUE;
            }
        }
        if (changed && find_cycle(graph, raised_by, margin))
            return FALSE;
    }
    return TRUE;
}

/*
 * Makes the least delay as long as it can be, which between two nodes makes it the same both ways.
 * The lowest of connected nodes stays. Returns that delay.
 */
static gint64 shift_clocks(Graph *graph)
{
    g_autofree __int128 *shifts = g_new(__int128, graph->count);
    gint64 margin = WIDE_MARGIN;
    if (raise_nodes(graph, &margin, shifts))
        margin = 1;
    while (!raise_nodes(graph, &margin, shifts))
        ;
    g_autofree Member *members = members_new(graph->count);
    for (guint i = 0; i < graph->edges->len; i++) {
        const Edge *edge = &array_index(graph->edges, Edge, i);
        join(members, edge->from, edge->to, 0);
    }
    for (guint i = 0; i < graph->count; i++) {
        guint node = node_of(graph, i);
        __int128 offset = shifts[node] - shifts[find_root(members, node)] + graph->clocks[i].offset;
        graph->clocks[i].offset = (gint64)CLAMP(offset, -MAX_DELAY, MAX_DELAY);
    }
    return margin;
}

/* What the edges between two nodes say about the relative rate of their clocks. */
typedef struct {
    const Edge *edges;
    guint count;
    gboolean goes_both_ways;
    gint64 first, last; /* on the low node's clock */
    double slope;       /* what the high node's clock gains in a nanosecond */
} Pair;

static gint64 time_at_low_node(const Edge *edge)
{
    return edge->from < edge->to ? edge->sent : saturating_add(edge->sent, edge->delay);
}

/* The least delays of both ways together, once `slope` is taken out about the middle of the run. */
static long double room_left(const Pair *pair, double slope)
{
    long double least[2] = {INFINITY, INFINITY};
    long double middle = ((long double)pair->first + pair->last) / 2;
    for (const Edge *edge = pair->edges; edge < pair->edges + pair->count; edge++) {
        gboolean upwards = edge->from < edge->to;
        long double gained = slope * (time_at_low_node(edge) - middle);
        least[upwards] = MIN(least[upwards], edge->delay + (upwards ? -gained : gained));
    }
    return (isinf(least[0]) ? 0 : least[0]) + (isinf(least[1]) ? 0 : least[1]);
}

/* room_left is concave. FALSE if it has no peak, as when the two ways never overlap in time. */
static gboolean fit_slope(Pair *pair)
{
    pair->first = G_MAXINT64;
    pair->last = G_MININT64;
    for (const Edge *edge = pair->edges; edge < pair->edges + pair->count; edge++) {
        pair->goes_both_ways |= edge->from != pair->edges->from;
        pair->first = MIN(pair->first, time_at_low_node(edge));
        pair->last = MAX(pair->last, time_at_low_node(edge));
    }
    double low = -MAX_STRETCH, high = MAX_STRETCH;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double third = (high - low) / 3;
        if (room_left(pair, low + third) < room_left(pair, high - third))
            low += third;
        else
            high -= third;
    }
    pair->slope = low;
    return fabs(low) < 0.99 * MAX_STRETCH;
}

static int compare_trust(const void *left, const void *right)
{
    const Pair *a = left, *b = right;
    return COMPARE(b->goes_both_ways, a->goes_both_ways)
               ?: COMPARE(time_between(b->first, b->last), time_between(a->first, a->last));
}

/* Gives connected nodes the clock rate of the lowest, along a tree of the best-measured pairs. */
static void stretch_clocks(Graph *graph)
{
    const Edge *edges = (const Edge *)graph->edges->data;
    g_autoptr(Array) pairs = array_new(sizeof(Pair));
    for (guint first = 0, next = 0; first < graph->edges->len; first = next) {
        while (next < graph->edges->len && compare_pairs(&edges[first], &edges[next]) == 0)
            next++;
        Pair pair = {&edges[first], next - first};
        if (fit_slope(&pair))
            array_add(pairs, pair);
    }
    sort_array(pairs, compare_trust);
    g_autofree Member *members = members_new(graph->count);
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &array_index(pairs, Pair, i);
        join(members, low_node(pair->edges), high_node(pair->edges), log1p(pair->slope));
    }
    /* A node is stretched about the start of its first clock, whose index is the node's. */
    for (guint i = graph->count; i-- > 0;) {
        guint node = node_of(graph, i);
        find_root(members, node);
        double stretch = CLAMP(expm1(-members[node].gain), -MAX_STRETCH, MAX_STRETCH);
        InputClock *clock = &graph->clocks[i];
        gint64 lead = time_between(graph->clocks[node].offset, clock->offset);
        clock->offset = saturating_add(clock->offset, (gint64)(stretch * (double)lead));
        clock->stretch += stretch * (1 + clock->stretch);
    }
}

static void align_nodes(Graph *graph)
{
    if (measure_edges(graph) == 0)
        return;
    gint64 margin = shift_clocks(graph);
    if (margin >= 0)
        return;
    size_t size = graph->count * sizeof(InputClock);
    g_autofree InputClock *shifted = g_memdup2(graph->clocks, size);
    measure_edges(graph);
    stretch_clocks(graph);
    measure_edges(graph);
    if (shift_clocks(graph) <= margin)
        memcpy(graph->clocks, shifted, size);
}

gint64 clocks_align(InputClock *clocks, guint count, const Array *transits)
{
    g_autoptr(Array) edges = array_new(sizeof(Edge));
    Graph graph = {clocks, count, transits, .by_source = TRUE, .edges = edges};
    align_nodes(&graph);
    graph.by_source = FALSE;
    align_nodes(&graph);
    return -measure_edges(&graph);
}
