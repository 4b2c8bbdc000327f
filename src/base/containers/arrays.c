#include "base/containers/arrays.h"

#include <string.h>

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

void array_merge_by_time(Array *all, Array *later)
{
    size_t count = all->len, size = all->element_size;
    if (!count && !all->is_lasting) {
        Array empty = *all;
        *all = *later;
        *later = empty;
        array_unref(later);
        return;
    }
    array_append(all, later->data, later->len);
    array_unref(later);
    SortSpare spare = {0};
    if (count && all->len > count)
        merge_runs(all->data + count * size, count, all->len - count, size, compare_times, NULL,
                   &spare);
    bulk_free(spare.bytes);
}

guint first_at_time_in(const void *elements, guint count, size_t size, gint64 time)
{
    guint *hint = gallop_hint(elements);
    return *hint = gallop(count, *hint, is_earlier, &(TimeSearch){elements, size, time});
}

Array slice_by_time(const Array *array, gint64 start, gint64 end)
{
    guint first = MAX(first_at_time(array, start), 1) - 1;
    guint after = end == G_MAXINT64 ? array->len : first_at_time(array, end + 1);
    return first < after ? (Array){array->data + (size_t)first * array->element_size, after - first,
                                   .element_size = array->element_size}
                         : (Array){0};
}
