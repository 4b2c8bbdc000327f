/* The sorts against GLib's, which is stable too. */
#include "base/containers/arrays.h"
#include "unit/unit.h"

enum {
    COUNT = 3000,
};

typedef struct {
    gint64 time;
    gint64 serial;
} Item;

static int compare_items(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return COMPARE(((const Item *)left)->time, ((const Item *)right)->time);
}

static void check_sort(void (*sort)(Array *items))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (gint32 disorder = 1; disorder < 4 * COUNT; disorder *= 3) {
        g_autoptr(Array) items = array_new(sizeof(Item));
        for (gint64 i = 0; i < COUNT; i++)
            array_append(items, &(Item){i / 2 - g_rand_int_range(random, 0, disorder), i}, 1);
        g_autoptr(Array) expected = array_copy(items);
        g_qsort_with_data(expected->data, (int)expected->len, expected->element_size, compare_items,
                          NULL);
        sort(items);
        assert_memory_equal(items->data, expected->data, COUNT * sizeof(Item));
    }
}

static void sort_by_comparing(Array *items)
{
    sort_array_with_data(items, compare_items, NULL);
}

static void sort_by_merging_halves(Array *items)
{
    guint half = items->len / 2;
    Array *later =
        array_append(array_new(sizeof(Item)), &array_index(items, Item, half), items->len - half);
    sort_by_time(array_set_size(items, half));
    sort_by_time(later);
    array_merge_by_time(items, later);
}

TEST(each_sort_is_stable_at_any_disorder)
{
    check_sort(sort_by_time);
    check_sort(sort_by_comparing);
    check_sort(sort_by_merging_halves);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_sort_is_stable_at_any_disorder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
