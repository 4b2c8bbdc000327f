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

static inline int compare_times(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return ((const SyncEvent *)left)->time > ((const SyncEvent *)right)->time;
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
    if (index->ends.keys.count > 1) {
        g_autoptr(Array) mixed = index->events;
        index->events = array_sized_new(sizeof(SyncEvent), mixed->len);
        index->events->len = mixed->len;
        for (guint i = 0; i < mixed->len; i++) {
            guint32 *place =
                &array_index(index->ends.records, guint32, array_index(index->numbers, guint32, i));
            array_index(index->events, SyncEvent, (*place)++) = array_index(mixed, SyncEvent, i);
        }
    } else if (next) {
        array_index(index->ends.records, guint32, 0) = next;
    }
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
    guint count;
    const SyncEvent *all = sync_index_events(index, number, &count);
    guint after = time == G_MAXINT64 ? count : first_at_time_in(all, count, sizeof *all, time + 1);
    for (guint back = 1; back <= MIN(after, OWN_EVENTS_SKIPPED); back++) {
        if (all[after - back].thread != waiter)
            return &all[after - back];
    }
    return NULL;
}
