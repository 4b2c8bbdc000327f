#include "base/containers/ordering.h"
#include "base/containers/sorting.h"
#include "unit/unit.h"

typedef struct {
    gint64 major, minor, serial;
} Element;

static int compare_elements(gconstpointer left, gconstpointer right)
{
    const Element *a = left, *b = right;
    return COMPARE(a->major, b->major) ?: COMPARE(a->minor, b->minor);
}

static gint64 random_key(GRand *random, guint64 mask)
{
    return (gint64)(((guint64)g_rand_int(random) << 32 | g_rand_int(random)) & mask);
}

TEST(it_agrees_with_a_stable_comparison_sort)
{
    static const guint64 masks[] = {0, 3, 0xfff000, 0x8000000000000101, G_MAXUINT64};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint round = 0; round < 100; round++) {
        g_autoptr(Array) elements = array_new(sizeof(Element));
        for (guint i = 0; i < round * round / 4; i++) {
            Element element = {random_key(random, masks[round % 5]),
                               random_key(random, masks[round / 5 % 5]), i};
            array_add(elements, element);
        }
        g_autoptr(Array) expected = array_copy(elements);
        g_qsort_with_data(expected->data, (int)expected->len, expected->element_size,
                          (GCompareDataFunc)(void (*)(void))compare_elements, NULL);

        g_auto(Ordering) ordering = ordering_init(elements->len);
        ORDER_BY(&ordering, at, array_index(elements, Element, at).minor);
        ORDER_BY(&ordering, at, array_index(elements, Element, at).major);
        ordering_apply(&ordering, elements);
        for (guint i = 0; i < elements->len; i++)
            assert_int_equal(array_index(elements, Element, i).serial,
                             array_index(expected, Element, i).serial);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_stable_comparison_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
