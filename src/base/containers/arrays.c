#include "base/containers/arrays.h"

#include <string.h>

#include "base/containers/ordering.h"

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

static gint64 time_at(const Array *array, size_t size, guint position)
{
    return *(const gint64 *)(array->data + position * size);
}

void sort_by_time(Array *array)
{
    size_t size = array->element_size;
    guint next = 1;
    while (next < array->len && time_at(array, size, next - 1) <= time_at(array, size, next))
        next++;
    if (next >= array->len)
        return;
    g_auto(Ordering) order = ordering_init(array->len);
    ORDER_BY(&order, at, time_at(array, size, at));
    ordering_apply(&order, array);
}

guint first_at_time(const Array *array, gint64 time)
{
    size_t size = array->element_size;
    guint low = 0;
    for (guint high = array->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (*(const gint64 *)(array->data + middle * size) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
