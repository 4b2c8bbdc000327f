#include "base/containers/sorting.h"

#include "base/containers/merge_sort.h"

/* With a constant size, a copy is a few moves and not a call. */
SORT_STEP void sort_by_size(void *elements, size_t count, size_t size, GCompareDataFunc compare,
                            void *data)
{
    if (size == 16)
        merge_sort(elements, count, 16, compare, data);
    else if (size == 24)
        merge_sort(elements, count, 24, compare, data);
    else if (size == 32)
        merge_sort(elements, count, 32, compare, data);
    else
        merge_sort(elements, count, size, compare, data);
}

void sort_elements(void *elements, size_t count, size_t size, GCompareDataFunc compare, void *data)
{
    sort_by_size(elements, count, size, compare, data);
}

static inline int compare_without_data(const void *left, const void *right, void *compare)
{
    return (*(GCompareFunc *)compare)(left, right);
}

void sort_unsorted_array(Array *array, GCompareFunc compare)
{
    sort_by_size(array->data, array->len, array->element_size, compare_without_data, &compare);
}
