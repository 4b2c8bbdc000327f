#include "record/sources/apis/heap/sites.h"

#include <math.h>

#include "report/read/scan.h"

enum {
    /* Changes get rows of their own while there is credit for them. */
    NS_PER_ROW = 100000,
    MOST_ROWS_AT_ONCE = 8192,
    LONGEST_SLICE_NS = 10000000,
    /* A slice is also cut at a peak of its own that is this part above both of its ends. */
    NOTABLE_PEAK_PARTS = 50,
    FEW_SITES = 1 << 16,
};

typedef struct {
    gint64 thread;
    guint32 stack;
    gboolean is_changed;
    gint64 blocks; /* the recorded ones, not what they stand for */
    gint64 held_bytes;
    double held_count;
    gint64 written_bytes, written_count; /* what its last row says it holds */

    /* Since its last row. Fractions are carried over to the next. */
    gint64 allocated, faulted;
    double allocations, short_lived, variance;
} Site;

struct HeapSites {
    Recording *recording;
    Groups all;
    guint holding;  /* how many have blocks */
    Array *changed; /* their numbers */
    Array *slice;   /* SiteChanges that are yet to be applied, all in one stretch of the window */
    gint64 slice_close;
    gint64 total, peak;
    gint64 time;        /* that has been reached */
    gint64 row_time;    /* of the last rows */
    gint64 credit_time; /* from when on there is credit for a row */
};

HeapSites *heap_sites_new(Recording *recording)
{
    HeapSites *sites = g_new(HeapSites, 1);
    *sites = (HeapSites){recording,
                         groups_init(sizeof(Site), NULL),
                         .changed = array_new(sizeof(guint32)),
                         array_new(sizeof(SiteChange)),
                         .time = G_MININT64,
                         G_MININT64,
                         G_MININT64};
    return sites;
}

void heap_sites_free(HeapSites *sites)
{
    groups_clear(&sites->all);
    array_unref(sites->changed);
    array_unref(sites->slice);
    g_free(sites);
}

guint32 heap_sites_number(HeapSites *sites, gint64 thread, guint32 stack)
{
    guint32 number = key_set_add(&sites->all.keys, KEY_OF(thread, stack));
    if (number == sites->all.records->len)
        array_append(sites->all.records, &(Site){thread, stack}, 1);
    return number;
}

static void apply(HeapSites *sites, const SiteChange *change, gboolean is_in_window)
{
    Site *site = &array_index(sites->all.records, Site, change->site);
    if (!site->is_changed)
        array_add(sites->changed, change->site);
    site->is_changed = TRUE;
    sites->holding -= site->blocks != 0;
    site->blocks += change->blocks;
    sites->holding += site->blocks != 0;
    sites->total = saturating_add(sites->total, change->bytes);
    site->held_bytes = saturating_add(site->held_bytes, change->bytes);
    site->held_count = site->blocks ? site->held_count + change->count : 0;
    if (!is_in_window)
        return;
    if (change->is_allocation) {
        site->allocated = saturating_add(site->allocated, change->bytes);
        site->allocations += change->count;
        site->variance += change->variance;
    }
    site->short_lived -= change->is_short_lived ? change->count : 0;
    site->faulted = saturating_add(site->faulted, change->faulted);
}

static gint64 take_whole(double *amount)
{
    gint64 whole = llround(*amount);
    *amount -= (double)whole;
    return MAX(whole, 0);
}

static void write_row(HeapSites *sites, Site *site, HeapEnding ending)
{
    RowOf_WEFT_HEAP_CHANGES row = {
        row_time(sites->row_time),
        row_int(site->thread),
        row_stack(),
        .heldBytes = row_int(site->written_bytes),
        .heldBlocks = row_int(site->written_count),
        .ending = row_int_if(ending != HEAP_GOES_ON, ending),
    };
    if (!ending) {
        row.allocatedBytes = row_int(site->allocated);
        row.allocations = row_int(take_whole(&site->allocations));
        row.processBytes = row_int(sites->total);
        row.shortLived = row_int(take_whole(&site->short_lived));
        row.faultedBytes = row_int(site->faulted);
        row.standardError = row_int(llround(sqrt(site->variance)));
        site->allocated = site->faulted = 0;
        site->variance = 0;
    }
    rows_add_with_stack(sites->recording->rows, TABLE_WEFT_HEAP_CHANGES, &row, site->stack);
}

/* Readers take the rows of one moment together, so no two batches have the same. */
static void write_changed(HeapSites *sites, gint64 time)
{
    sites->row_time = MAX(time, sites->row_time + 1);
    gint64 credit_time = MAX(sites->credit_time, time - (gint64)MOST_ROWS_AT_ONCE * NS_PER_ROW);
    sites->credit_time =
        MIN(credit_time + (gint64)sites->changed->len * NS_PER_ROW, time + LONGEST_SLICE_NS);
    foreach(const guint32, number, sites->changed)
    {
        Site *site = &array_index(sites->all.records, Site, *number);
        site->is_changed = FALSE;
        if (!site->allocated && site->allocations < 0.5 && !site->blocks && !site->written_count &&
            !site->written_bytes)
            continue;
        site->written_bytes = site->held_bytes;
        site->written_count = llround(site->held_count);
        write_row(sites, site, HEAP_GOES_ON);
    }
    array_set_size(sites->changed, 0);
}

static void end_slice(HeapSites *sites)
{
    const SiteChange *highest = NULL;
    gint64 total = sites->total, most = total;
    foreach(const SiteChange, change, sites->slice)
    {
        total = saturating_add(total, change->bytes);
        highest = total > most ? change : highest;
        most = MAX(most, total);
    }
    if (most <= sites->peak && most - most / NOTABLE_PEAK_PARTS <= MAX(total, sites->total))
        highest = NULL;
    sites->peak = MAX(sites->peak, most);
    foreach(const SiteChange, change, sites->slice)
    {
        apply(sites, change, TRUE);
        if (change == highest || change + 1 == change_end)
            write_changed(sites, change->time);
    }
    array_set_size(sites->slice, 0);
}

/* What changed while the window was closed is written as it opens. Returns the stretch at `time`.
 */
static const Stretch *advance(HeapSites *sites, gint64 time)
{
    if (sites->slice->len && (time > sites->slice_close || time >= sites->credit_time))
        end_slice(sites);
    const Stretch *stretch = window_stretch_during(&sites->recording->window, sites->time, time);
    if (stretch && stretch->open > sites->time && sites->changed->len)
        write_changed(sites, stretch->open);
    sites->time = time;
    return stretch && time <= stretch->close ? stretch : NULL;
}

void heap_sites_change(HeapSites *sites, SiteChange change)
{
    change.time = MAX(change.time, sites->time);
    const Stretch *stretch = advance(sites, change.time);
    if (!stretch) {
        apply(sites, &change, FALSE);
        return;
    }
    sites->slice_close = stretch->close;
    array_add(sites->slice, change);
    if (change.time >= sites->credit_time)
        end_slice(sites);
}

void heap_sites_write(HeapSites *sites, gint64 time)
{
    end_slice(sites);
    advance(sites, MAX(time, sites->time));
}

guint32 *heap_sites_compact(HeapSites *sites)
{
    if (sites->all.records->len < FEW_SITES + 2 * (gsize)sites->holding)
        return NULL;
    g_auto(Groups) old = sites->all;
    guint32 *numbers = g_new0(guint32, old.records->len);
    sites->all = groups_init(sizeof(Site), NULL);
    array_set_size(sites->changed, 0);
    for (guint i = 0; i < old.records->len; i++) {
        const Site *site = &array_index(old.records, Site, i);
        if (!site->blocks && !site->written_bytes && !site->written_count)
            continue;
        numbers[i] = heap_sites_number(sites, site->thread, site->stack);
        array_index(sites->all.records, Site, numbers[i]) = *site;
        array_append(sites->changed, &numbers[i], site->is_changed);
    }
    return numbers;
}

/* If the window had closed, the sites end with it, and with what they held then. */
void heap_sites_end(HeapSites *sites, gint64 time, HeapEnding ending)
{
    heap_sites_write(sites, time);
    const Stretch *last = window_stretch_during(&sites->recording->window, G_MININT64, sites->time);
    if (sites->row_time == G_MININT64)
        return;
    sites->row_time = MAX(MIN(sites->time, last ? last->close : G_MAXINT64), sites->row_time + 1);
    /* A process that has freed everything says so too. */
    gboolean has_any = FALSE;
    foreach(Site, site, sites->all.records)
    {
        if (site->written_bytes || site->written_count || (!has_any && site + 1 == site_end)) {
            write_row(sites, site, ending);
            has_any = TRUE;
        }
    }
}
