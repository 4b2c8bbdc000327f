#include "base/containers/sorting.h"
#include "unit/unit.h"

typedef struct {
    int key, position;
} Element;

static guint comparisons;

static int compare_keys(const void *left, const void *right)
{
    comparisons++;
    return COMPARE(((const Element *)left)->key, ((const Element *)right)->key);
}

/* GLib's sort is stable too. Returns how many comparisons ours made. */
static guint assert_sorts_as_glib(Array *elements)
{
    g_autoptr(Array) expected = array_copy(elements);
    g_qsort_with_data(expected->data, (int)expected->len, expected->element_size,
                      (GCompareDataFunc)(void (*)(void))compare_keys, NULL);
    comparisons = 0;
    sort_array(elements, compare_keys);
    assert_memory_equal(elements->data, expected->data, elements->len * sizeof(Element));
    return comparisons;
}

TEST(random_keys_are_sorted_and_equal_ones_keep_their_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int count = 1; count < 300; count++) {
        g_autoptr(Array) elements = array_new(sizeof(Element));
        for (int i = 0; i < count; i++)
            array_append(elements, &(Element){g_rand_int_range(random, 0, 40), i}, 1);
        assert_sorts_as_glib(elements);
    }
}

TEST(a_few_sorted_runs_take_a_few_comparisons_an_element)
{
    const int run_length = 30001;
    g_autoptr(Array) elements = array_new(sizeof(Element));
    for (int i = 0; i < 3 * run_length; i++)
        array_append(elements, &(Element){i % run_length, i}, 1);
    assert_in_range(assert_sorts_as_glib(elements), elements->len, 5 * elements->len);
}

static int compare_first_bytes(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return COMPARE(*(const guint8 *)left, *(const guint8 *)right);
}

TEST(elements_of_every_size_and_disorder_are_sorted)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t size = 1; size <= 40; size++) {
        for (int disorder = 1; disorder <= 256; disorder *= 4) {
            size_t count = g_rand_int_range(random, 1, 600), bytes = count * size;
            g_autofree guint8 *elements = g_malloc(bytes);
            for (size_t i = 0; i < bytes; i++)
                elements[i] = i % size ? g_rand_int(random)
                                       : i * 200 / bytes + g_rand_int_range(random, 0, disorder);
            g_autofree guint8 *expected = g_memdup2(elements, bytes);
            g_qsort_with_data(expected, (int)count, size, compare_first_bytes, NULL);
            sort_elements(elements, count, size, compare_first_bytes, NULL);
            assert_memory_equal(elements, expected, bytes);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_keys_are_sorted_and_equal_ones_keep_their_order),
        cmocka_unit_test(a_few_sorted_runs_take_a_few_comparisons_an_element),
        cmocka_unit_test(elements_of_every_size_and_disorder_are_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
