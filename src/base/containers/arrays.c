#include "base/containers/arrays.h"

#include <string.h>

#include "base/containers/gallop.h"
#include "base/containers/merge_sort.h"

Groups groups_init(size_t record_size, GDestroyNotify clear_record)
{
    Groups groups = {.records = array_new(record_size)};
    array_set_clear_func(groups.records, clear_record);
    return groups;
}

void groups_clear(Groups *groups)
{
    key_set_clear(&groups->keys);
    array_unref(groups->records);
}

static inline int compare_times(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return *(const gint64 *)left > *(const gint64 *)right;
}

/* With a constant size, a copy is a few moves and not a call. */
void sort_by_time(Array *array)
{
    size_t size = array->element_size;
    if (size == 24)
        merge_sort(array->data, array->len, 24, compare_times, NULL);
    else if (size == 40)
        merge_sort(array->data, array->len, 40, compare_times, NULL);
    else
        merge_sort(array->data, array->len, size, compare_times, NULL);
}

void array_merge_by_time(Array **array, Array *later)
{
    Array *all = *array;
    size_t count = all->len, size = all->element_size;
    if (!count) {
        *array = later;
        array_unref(all);
        return;
    }
    array_append(all, later->data, later->len);
    array_unref(later);
    SortSpare spare = {0};
    if (all->len > count)
        merge_runs(all->data + count * size, count, all->len - count, size, compare_times, NULL,
                   &spare);
    bulk_free(spare.bytes);
}

typedef struct {
    const char *elements;
    size_t size;
    gint64 time;
} TimeSearch;

static inline gboolean is_earlier(guint position, const void *data)
{
    const TimeSearch *search = data;
    return *(const gint64 *)(search->elements + position * search->size) < search->time;
}

guint first_at_time_in(const void *elements, guint count, size_t size, gint64 time)
{
    guint *hint = gallop_hint(elements);
    return *hint = gallop(count, *hint, is_earlier, &(TimeSearch){elements, size, time});
}

/* Sweeps read in order, where following each cycle would stall on every cache miss. */
void move_to_places(Array *array, guint32 *places)
{
    size_t size = array->element_size;
    g_autofree char *held = g_malloc(size);
    for (gboolean moved = TRUE; moved;) {
        moved = FALSE;
        for (guint32 i = 0; i < array->len; i++) {
            guint32 place = places[i];
            if (place == i)
                continue;
            memcpy(held, array->data + i * size, size);
            memcpy(array->data + i * size, array->data + place * size, size);
            memcpy(array->data + place * size, held, size);
            places[i] = places[place];
            places[place] = place;
            moved = TRUE;
        }
    }
}
