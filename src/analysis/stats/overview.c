/* The default reports, side by side. Each keeps only some of the cores busy for some of its time.
 */
#include "analysis/stats/registry.h"
#include "base/parallel.h"
#include "report/read/database.h"

enum {
    REPORTS_AT_ONCE = 3, /* more would share the memory for little gain */
    LEAST_BYTES_FOR_THREADS = 4 << 20,
};

typedef struct {
    const StatsReport *kind;
    gboolean is_started;
    Table *table;
    GError *failure;
} Item;

typedef struct {
    const StatsQuery *query;
    StatsTake take;
    void *data;
    Array *items;

    GMutex lock;
    guint taken;
    GError *failure;
} Overview;

static void take_ready_tables(Overview *overview)
{
    for (; !overview->failure && overview->taken < overview->items->len; overview->taken++) {
        Item *item = &array_index(overview->items, Item, overview->taken);
        overview->failure = g_steal_pointer(&item->failure);
        if (!item->table)
            return;
        g_autoptr(Table) table = g_steal_pointer(&item->table);
        overview->take(item->kind, table, overview->data, &overview->failure);
    }
}

/*
 * Reports that join tables take longest, and leave cores idle while they load. So one worker begins
 * with those, and the other reports fill their gaps.
 */
static Item *next_item(const Overview *overview, gboolean prefers_joins)
{
    Item *first = NULL;
    foreach(Item, item, overview->items)
    {
        if (item->is_started)
            continue;
        if (!prefers_joins || item->kind->needs[1])
            return item;
        first = first ?: item;
    }
    return first;
}

static void run_reports(guint worker, void *data)
{
    Overview *overview = data;
    g_mutex_lock(&overview->lock);
    for (Item *item; !overview->failure && (item = next_item(overview, worker == 1));) {
        item->is_started = TRUE;
        Item done = *item;
        g_mutex_unlock(&overview->lock);
        StatsQuery usual = *overview->query;
        usual.is_for_overview = TRUE;
        usual.variants = done.kind->variants & VARIANT_FOLDED;
        done.table = stats_run(done.kind, &usual, &done.failure);
        g_mutex_lock(&overview->lock);
        *item = done;
        take_ready_tables(overview);
    }
    g_mutex_unlock(&overview->lock);
}

static void item_clear(void *data)
{
    Item *item = data;
    table_free(item->table);
    g_clear_error(&item->failure);
}

gboolean stats_run_overview(const StatsQuery *query, StatsTake take, void *data, GError **error)
{
    g_autoptr(Array) items = array_new(sizeof(Item));
    array_set_clear_func(items, item_clear);
    for (const StatsReport *const *kind = stats_reports; *kind; kind++) {
        if (stats_is_in_overview(*kind, query->report))
            array_add(items, (Item){*kind});
    }
    Overview overview = {query, take, data, items};
    gboolean is_large = report_database(query->report)->size >= LEAST_BYTES_FOR_THREADS;
    run_in_parallel(is_large && g_get_num_processors() > 1 ? REPORTS_AT_ONCE : 1, run_reports,
                    &overview);
    g_mutex_clear(&overview.lock);
    if (overview.failure)
        g_propagate_error(error, overview.failure);
    return !overview.failure;
}
