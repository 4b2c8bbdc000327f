/*
 * Growth that is only work under another name: renamed, inlined, split off or merged. Without this,
 * the new name would count as a regression however much faster the work had become.
 *
 * Work moves within one family. An entry that is new may have taken it from any that shrank. One
 * that both sides have needs evidence, or every regression could hide behind some other speed-up:
 * its callees shrank, a caller handed time down, or an entry went and no new one took its place.
 */
#include <math.h>

#include "analysis/diff/diff.h"
#include "base/containers/arrays.h"

/* An entry is new, or gone, if one side has less than this much of the other. Samples stray. */
#define TRACE_SHARE 0.05

typedef struct {
    double amount;
    double variance; /* the square of its margin */
} Pool;

typedef struct {
    Pool shrunk, gone, handed_down;
    double net_drop; /* of all that are not new */
    double new_total, grown_total;
    double inlined;             /* what grown entries took from their own callees */
    gboolean has_large_new_one; /* which is then what the gone ones became */
} Balance;

static gboolean is_absent(const DiffEntry *entry, Side side)
{
    return entry->sides[side].mean <= TRACE_SHARE * diff_size(entry);
}

static double callees_change(const DiffEntry *entry)
{
    return entry->sides[SIDE_NEW].in_callees - entry->sides[SIDE_OLD].in_callees;
}

static double taken_from_callees(const DiffEntry *entry)
{
    return CLAMP(-callees_change(entry), 0, diff_change(entry));
}

static gboolean has_grown(const DiffEntry *entry)
{
    return diff_change(entry) > 0 && diff_is_beyond_noise(entry);
}

static void pool_add(Pool *pool, const DiffEntry *entry, double amount)
{
    pool->amount += amount;
    pool->variance += entry->margin * entry->margin;
}

static void add_to_balance(const Diff *diff, Balance *balance, const DiffEntry *entry)
{
    double drop = -diff_change(entry);
    if (is_absent(entry, SIDE_OLD)) {
        balance->new_total -= drop;
        balance->has_large_new_one |= diff_is_large(diff, entry);
        return;
    }
    balance->net_drop += drop;
    if (has_grown(entry)) {
        balance->grown_total += -drop - taken_from_callees(entry);
        balance->inlined += taken_from_callees(entry);
    }
    if (drop <= entry->margin)
        return;
    pool_add(&balance->shrunk, entry, drop);
    if (is_absent(entry, SIDE_NEW))
        pool_add(&balance->gone, entry, drop);
    else if (callees_change(entry) > 0)
        pool_add(&balance->handed_down, entry, MIN(drop, callees_change(entry)));
}

/* Those that can claim a pool share it by how much they grew. */
static void credit(DiffEntry *entry, const Balance *balance)
{
    Pool pool = balance->shrunk;
    double claims = balance->new_total;
    if (is_absent(entry, SIDE_OLD)) {
        pool.amount = MAX(pool.amount, balance->net_drop);
    } else {
        pool = balance->handed_down;
        claims = balance->grown_total;
        entry->moved = taken_from_callees(entry);
        if (!balance->has_large_new_one) {
            pool.amount += MAX(balance->gone.amount - balance->inlined, 0);
            pool.variance += balance->gone.variance;
        }
    }
    double share = claims > 0 ? (diff_change(entry) - entry->moved) / claims : 0;
    entry->moved = MIN(entry->moved + share * pool.amount, diff_change(entry));
    entry->moved_margin = share * sqrt(pool.variance);
}

void diff_find_moved_work(Diff *diff)
{
    g_autoptr(GHashTable) balances = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < diff->families->len; i++)
        g_hash_table_insert(balances, diff->families->pdata[i], g_new0(Balance, 1));
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (!entry->is_idle)
            add_to_balance(diff, g_hash_table_lookup(balances, entry->family), entry);
    }
    foreach(DiffEntry, entry, diff->entries)
    {
        if (!entry->is_idle && has_grown(entry))
            credit(entry, g_hash_table_lookup(balances, entry->family));
    }
}
