#include "record/sources/apis/heap/ledger.h"

#include <math.h>
#include <unistd.h>

#include "record/sources/apis/heap/blocks.h"
#include "record/sources/apis/heap/sites.h"
#include "wire/heap.h"

struct Ledger {
    Recording *recording;
    Array *events; /* that are not settled */
    HeapBlocks blocks;
    GTree *mappings; /* HeapBlocks, by the address of their end */
    gint64 mover;    /* the thread that is in the middle of moving a mapping, or 0 */
    HeapSites *sites;
    gint64 first_time, exit_time;
    gboolean has_exited;
};

static int compare_addresses(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return COMPARE((guintptr)a, (guintptr)b);
}

Ledger *ledger_new(Recording *recording)
{
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){recording, array_new(sizeof(HeapEvent)),
                       .mappings = g_tree_new_full(compare_addresses, NULL, NULL, g_free),
                       .sites = heap_sites_new(recording), G_MAXINT64};
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    array_unref(ledger->events);
    heap_blocks_clear(&ledger->blocks);
    g_tree_unref(ledger->mappings);
    heap_sites_free(ledger->sites);
    g_free(ledger);
}

void ledger_add(Ledger *ledger, const HeapEvent *event)
{
    array_append(ledger->events, event, 1);
}

size_t ledger_unsettled_count(const Ledger *ledger)
{
    return ledger->events->len;
}

static void note_release(Ledger *ledger, const HeapBlock *block, gint64 time, double faulted)
{
    heap_sites_change(ledger->sites,
                      (SiteChange){time, -block->bytes, -block->count, 0,
                                   (gint64)MIN(faulted * block->count, (double)block->bytes),
                                   block->site, -1,
                                   .is_short_lived = time - block->time < HEAP_SHORT_LIFE_NS});
}

/* Each sample stands for the blocks that were missed, which keeps every sum unbiased. */
static HeapBlock note_allocation(Ledger *ledger, const HeapEvent *event)
{
    double size = (double)event->size;
    double chance = event->interval ? -expm1(-(size + 1) / (double)event->interval) : 1;
    double bytes = size / chance;
    HeapBlock block = {event->address, event->time, (gint64)(bytes + 0.5), (float)(1 / chance),
                       heap_sites_number(ledger->sites, event->thread, event->stack)};
    heap_sites_change(ledger->sites,
                      (SiteChange){event->time, block.bytes, block.count,
                                   bytes * bytes * (1 - chance), 0, block.site, 1, TRUE});
    return block;
}

static void release(Ledger *ledger, const HeapEvent *event, guint64 faulted)
{
    HeapBlock *block = heap_blocks_find(&ledger->blocks, event->address);
    /* realloc tells of its release afterwards, when the address may be another block's. */
    if (block && (block->time <= event->time || event->what == HEAP_RECORD_ALLOCATE)) {
        note_release(ledger, block, event->time, (double)faulted);
        heap_blocks_remove(&ledger->blocks, block);
    }
}

static guint64 end_of(const HeapBlock *mapping)
{
    return mapping->address + (guint64)mapping->bytes;
}

static void add_mapping(Ledger *ledger, HeapBlock mapping)
{
    g_tree_insert(ledger->mappings, (gpointer)end_of(&mapping),
                  g_memdup2(&mapping, sizeof mapping));
}

/* What is left of a mapping on either side stays, and only the last piece to go counts as one. */
static void cut_mapping(Ledger *ledger, HeapBlock mapping, const HeapEvent *event, guint64 end,
                        guint64 faulted)
{
    guint64 from = MAX(mapping.address, event->address), to = MIN(end_of(&mapping), end);
    HeapBlock before = mapping, after = mapping, gone = mapping;
    before.bytes = (gint64)(from - mapping.address);
    after.address = to;
    after.bytes = (gint64)(end_of(&mapping) - to);
    after.count = before.bytes ? 0 : mapping.count;
    gone.bytes = (gint64)(to - from);
    g_tree_remove(ledger->mappings, (gpointer)end_of(&mapping));
    if (before.bytes)
        add_mapping(ledger, before);
    if (after.bytes)
        add_mapping(ledger, after);
    int pieces = (before.bytes != 0) + (after.bytes != 0);
    double share = (double)gone.bytes / (double)(end - event->address);
    if (!pieces)
        note_release(ledger, &gone, event->time, (double)faulted * share);
    else
        heap_sites_change(ledger->sites, (SiteChange){event->time, -gone.bytes, .site = gone.site,
                                                      (gint8)(pieces - 1)});
}

/* The kernel maps whole pages. Returns whether any were counted. */
static gboolean unmap(Ledger *ledger, const HeapEvent *event, guint64 faulted)
{
    guint64 page = getpagesize(), end = event->address + (event->size + page - 1) / page * page;
    gboolean found = FALSE;
    for (guint64 at = event->address; at < end;) {
        GTreeNode *node = g_tree_upper_bound(ledger->mappings, (gpointer)at);
        const HeapBlock *mapping = node ? g_tree_node_value(node) : NULL;
        if (!mapping || mapping->address >= end)
            break;
        at = end_of(mapping);
        if (mapping->time > event->time && event->what >= HEAP_RECORD_UNMAP)
            continue;
        found = TRUE;
        cut_mapping(ledger, *mapping, event, end, faulted);
    }
    return found;
}

static void settle(Ledger *ledger, const HeapEvent *event)
{
    ledger->first_time = MIN(ledger->first_time, event->time);
    switch (event->what) {
    case HEAP_RECORD_ALLOCATE:
        release(ledger, event, 0);
        heap_blocks_add(&ledger->blocks, note_allocation(ledger, event));
        break;
    case HEAP_RECORD_RELEASE:
        release(ledger, event, event->faulted);
        break;
    case HEAP_RECORD_MAP:
    case HEAP_RECORD_MOVE_TO:
        unmap(ledger, event, 0);
        if (event->what == HEAP_RECORD_MAP || ledger->mover == event->thread)
            add_mapping(ledger, note_allocation(ledger, event));
        break;
    case HEAP_RECORD_UNMAP:
        unmap(ledger, event, event->faulted);
        break;
    case HEAP_RECORD_MOVE_FROM:
        ledger->mover = unmap(ledger, event, 0) ? event->thread : 0;
        break;
    default:
        ledger->has_exited = TRUE;
        ledger->exit_time = event->time;
    }
}

static void renumber_sites(Ledger *ledger, const guint32 *numbers)
{
    for (size_t i = 0; i < ledger->blocks.slot_count; i++) {
        HeapBlock *block = &ledger->blocks.slots[i];
        block->site = block->address ? numbers[block->site] : 0;
    }
    for (GTreeNode *node = g_tree_node_first(ledger->mappings); node;
         node = g_tree_node_next(node)) {
        HeapBlock *mapping = g_tree_node_value(node);
        mapping->site = numbers[mapping->site];
    }
}

gboolean ledger_settle(Ledger *ledger, gint64 time)
{
    sort_by_time(ledger->events);
    guint settled = 0;
    gint64 reached = time;
    foreach(HeapEvent, event, ledger->events)
    {
        if (event->time >= time || !stack_promise_take(&event->promise, &event->stack)) {
            reached = MIN(time, event->time);
            break;
        }
        settle(ledger, event);
        settled++;
    }
    array_remove(ledger->events, 0, settled);
    heap_sites_write(ledger->sites, reached == G_MAXINT64 ? G_MININT64 : reached);
    g_autofree guint32 *numbers = heap_sites_compact(ledger->sites);
    if (numbers)
        renumber_sites(ledger, numbers);
    return reached == time;
}

void ledger_end(Ledger *ledger, gint64 time)
{
    const Stretch *stretch = window_at(&ledger->recording->window, ledger->first_time);
    gboolean is_whole = ledger->has_exited && stretch && ledger->exit_time <= stretch->close;
    heap_sites_end(ledger->sites, time, is_whole ? HEAP_ENDS_BY_EXIT : HEAP_ENDS_OTHERWISE);
}
