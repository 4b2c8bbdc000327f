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

static void sort_by_moving(Array *items)
{
    g_autoptr(Array) sorted = array_copy(items);
    g_qsort_with_data(sorted->data, (int)sorted->len, sorted->element_size, compare_items, NULL);
    guint32 places[COUNT];
    for (guint32 i = 0; i < COUNT; i++)
        places[array_index(sorted, Item, i).serial] = i;
    move_to_places(items, places);
}

TEST(each_sort_is_stable_at_any_disorder)
{
    check_sort(sort_by_time);
    check_sort(sort_by_comparing);
    check_sort(sort_by_moving);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_sort_is_stable_at_any_disorder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
