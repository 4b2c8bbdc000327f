#include "analysis/waits/sync_index.h"

#include "base/containers/merge_sort.h"

enum {
    OWN_EVENTS_SKIPPED = 16,
};

SyncIndex sync_index_init(void)
{
    return (SyncIndex){groups_init(sizeof(guint32), NULL), array_new(sizeof(SyncEvent)),
                       array_new(sizeof(guint32))};
}

void sync_index_clear(SyncIndex *index)
{
    groups_clear(&index->ends);
    array_unref(index->events);
    g_clear_pointer(&index->numbers, array_unref);
}

void sync_index_add(SyncIndex *index, SyncKey key, SyncEvent event)
{
    guint32 number = key_set_add(&index->ends.keys, KEY_OF(key.group, key.object));
    ++*(guint32 *)array_slot(index->ends.records, number);
    array_add(index->numbers, number);
    array_add(index->events, event);
}

const SyncEvent *sync_index_events(const SyncIndex *index, guint32 number, guint *count)
{
    const guint32 *ends = (const guint32 *)index->ends.records->data;
    guint32 first = number ? ends[number - 1] : 0;
    *count = ends[number] - first;
    return &array_index(index->events, SyncEvent, first);
}

static int compare_times(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return COMPARE(((const SyncEvent *)left)->time, ((const SyncEvent *)right)->time);
}

/* Those of one key mostly come in order, so they are dealt out by key first. */
void sync_index_sort(SyncIndex *index)
{
    guint32 next = 0;
    foreach(guint32, place, index->ends.records)
    {
        guint32 count = *place;
        *place = next;
        next += count;
    }
    foreach(guint32, number, index->numbers) *number =
        array_index(index->ends.records, guint32, *number)++;
    move_to_places(index->events, (guint32 *)index->numbers->data);
    g_clear_pointer(&index->numbers, array_unref);
    for (guint32 number = 0, count; number < index->ends.keys.count; number++) {
        SyncEvent *first = (SyncEvent *)sync_index_events(index, number, &count);
        merge_sort(first, count, sizeof *first, compare_times, NULL);
    }
}

const SyncEvent *sync_index_last(const SyncIndex *index, SyncKey key, gint64 time, guint32 waiter)
{
    guint32 number = key_set_find(&index->ends.keys, KEY_OF(key.group, key.object));
    if (number == KEY_ABSENT)
        return NULL;
    guint after = 0, high;
    const SyncEvent *all = sync_index_events(index, number, &high);
    while (after < high) {
        guint middle = after + (high - after) / 2;
        if (all[middle].time <= time)
            after = middle + 1;
        else
            high = middle;
    }
    for (guint back = 1; back <= MIN(after, OWN_EVENTS_SKIPPED); back++) {
        if (all[after - back].thread != waiter)
            return &all[after - back];
    }
    return NULL;
}
