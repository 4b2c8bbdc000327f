/* Orders the entries so that a change comes before those that only reflect it. */
#include "analysis/diff/diff.h"
#include "analysis/stats/common.h"
#include "analysis/waits/waits.h"

/* Work counts as a main cause if its change is this much of the largest. */
#define MAIN_CAUSE_SHARE 0.25
/* An entry is explained if the main causes add up to this much of its change. */
#define EXPLAINING_SHARE 0.5

typedef enum {
    GROUP_TIMES,
    GROUP_OTHER_UNITS,
    GROUP_IDLE,
    GROUP_COUNTERS,
    GROUP_WALL,
} RankGroup;

static RankGroup group_of(const DiffEntry *entry)
{
    if (entry->level == LEVEL_WALL)
        return GROUP_WALL;
    if (entry->family->source->measure == MEASURE_COUNTER)
        return GROUP_COUNTERS;
    if (entry->is_idle)
        return GROUP_IDLE;
    return entry->family->unit ? GROUP_OTHER_UNITS : GROUP_TIMES;
}

/* Times compare as they are, and other units as parts of their whole. */
static double scaled(const DiffEntry *entry, double amount)
{
    const double *total = entry->family->total;
    double whole = entry->family->unit ? MAX(ABS(total[SIDE_OLD]), ABS(total[SIDE_NEW])) : 1;
    return whole > 0 ? amount / whole : 0;
}

static gboolean moved(const DiffEntry *entry, int direction)
{
    return group_of(entry) == GROUP_TIMES && entry->score > 0 && diff_change(entry) * direction > 0;
}

static guint most_threads(const Diff *diff)
{
    guint most = 1;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (guint i = 0; i < diff->runs[side]->len; i++)
            most = MAX(most, ((const DiffRun *)diff->runs[side]->pdata[i])->thread_count);
    }
    return most;
}

/* On a crowded machine, CPU time takes this many times as long. */
static double crowding(const Diff *diff)
{
    double running = 0, ready = 0;
    foreach(const DiffEntry, entry, diff->entries)
    {
        double time = entry->sides[SIDE_OLD].mean + entry->sides[SIDE_NEW].mean;
        running += entry->family->source->is_code && !entry->family->unit ? time : 0;
        if (entry->level == LEVEL_STALL &&
            (g_str_equal(entry->name, time_kind_name(TIME_NO_CPU)) ||
             g_str_equal(entry->name, time_kind_name(TIME_THROTTLED))))
            ready += time;
    }
    return running > 0 ? 1 + ready / running : 1;
}

/*
 * Puts what the entries up to `level` explain behind them. Every thread may wait for the same
 * slow function, so an entry needs explaining only for one thread's part, or for the wall time's.
 */
static void demote_reflections(Diff *diff, DiffLevel level, int direction, double stretch)
{
    double largest = 0, least = G_MAXDOUBLE, sum = 0;
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (entry->level <= level && moved(entry, direction))
            largest = MAX(largest, entry->score);
    }
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (entry->level <= level && moved(entry, direction) &&
            entry->score >= MAIN_CAUSE_SHARE * largest) {
            least = MIN(least, entry->score);
            sum += ABS(diff_change(entry)) * (entry->family->source->is_code ? stretch : 1);
        }
    }
    double of_wall = diff->wall ? diff->wall->score : G_MAXDOUBLE, threads = most_threads(diff);
    foreach(DiffEntry, entry, diff->entries)
    {
        double to_explain = MAX(MIN(entry->score, of_wall), entry->score / threads);
        if (entry->level > level && moved(entry, direction) && sum >= EXPLAINING_SHARE * to_explain)
            entry->score = MIN(entry->score, least);
    }
}

typedef struct {
    SorterKey key;
    DiffEntry entry;
    char name[];
} EntryRecord;

static int compare_entries(const void *left, const void *right)
{
    const EntryRecord *first = left, *second = right;
    const DiffEntry *a = &first->entry, *b = &second->entry;
    int order = COMPARE(group_of(a), group_of(b)) ?: COMPARE(b->score, a->score);
    order = order ?: a->score > 0 ? COMPARE(a->level, b->level) : 0;
    order = order ?: COMPARE(scaled(b, ABS(diff_change(b))), scaled(a, ABS(diff_change(a))));
    /* Of two ranges that grew alike, the shorter is likely the inner one. */
    order = order ?: COMPARE(diff_size(a), diff_size(b)) * (diff_change(a) != 0 ? 1 : -1);
    return order ?: strcmp(first->name, second->name) ?: COMPARE(a->place, b->place);
}

/* Reals that are not negative are in the order of their bits. */
static gint64 bits_of(double amount)
{
    gint64 bits;
    memcpy(&bits, &amount, sizeof bits);
    return MAX(bits, 0);
}

/* It agrees with compare_entries, which then has only the close cases to decide. */
static SorterKey rough_key(const DiffEntry *entry)
{
    double change = scaled(entry, ABS(diff_change(entry)));
    gint64 tier = entry->score > 0 ? 0 : change > 0 ? 1 : 2;
    gint64 bits = bits_of(tier == 0 ? entry->score : tier == 1 ? change : diff_size(entry));
    return (SorterKey){(((gint64)group_of(entry) * 3 + tier) << 32) - (bits >> 31), bits};
}

static void sort_entries(Diff *diff)
{
    g_autoptr(Sorter) sorter = sorter_new_within_limit(1);
    sorter_break_ties(sorter, compare_entries);
    foreach(const DiffEntry, entry, diff->entries)
    {
        size_t size = strlen(entry->name) + 1;
        SorterKey key = rough_key(entry);
        key.size = sizeof(EntryRecord) + size;
        EntryRecord *record = sorter_make(sorter, key);
        record->entry = *entry;
        memcpy(record->name, entry->name, size);
    }
    text_store_reset(&diff->names);
    foreach(DiffEntry, entry, diff->entries)
    {
        const EntryRecord *record = sorter_next_or_exit(sorter);
        *entry = record->entry;
        entry->name = text_store_add(&diff->names, record->name, strlen(record->name));
    }
}

void diff_rank(Diff *diff)
{
    /* By direction. Only a level that moved can explain anything, and each pass is long. */
    DiffLevel lowest_moved[] = {LEVEL_WALL, LEVEL_WALL};
    foreach(DiffEntry, entry, diff->entries)
    {
        double firm = ABS(diff_change(entry)) - entry->margin;
        entry->score = firm > 0 ? scaled(entry, firm) : 0;
        DiffLevel *lowest = &lowest_moved[diff_change(entry) > 0];
        *lowest = entry->score > 0 ? MIN(*lowest, entry->level) : *lowest;
    }
    double stretch = crowding(diff);
    for (int grew = 0; grew < 2; grew++) {
        for (DiffLevel level = lowest_moved[grew]; level < LEVEL_RANGE; level++)
            demote_reflections(diff, level, grew ? 1 : -1, stretch);
    }
    sort_entries(diff);
    if (diff->wall)
        diff->wall = &array_index(diff->entries, DiffEntry, diff->entries->len - 1);
}
