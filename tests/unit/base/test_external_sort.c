#include "base/containers/external_sort.h"
#include "unit/unit.h"

typedef struct {
    SorterKey key;
    guint64 filler[(SORTER_RECORD_BYTES_MAX - sizeof(SorterKey)) / 8];
} Record;

static int compare_keys(const void *left, const void *right)
{
    const SorterKey *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return a->tag < b->tag ? -1 : 1;
}

static void check_against_qsort(size_t count, size_t run_bytes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(count);
    g_autoptr(Sorter) sorter = sorter_new(run_bytes);
    g_autofree SorterKey *expected = g_new(SorterKey, count + 1);
    for (size_t i = 0; i < count; i++) {
        Record record;
        size_t words = g_rand_int_range(random, 0, i % 50 ? 4 : G_N_ELEMENTS(record.filler) + 1);
        record.key = expected[i] = (SorterKey){.start = g_rand_int_range(random, -100, 100),
                                               .end = g_rand_int_range(random, -3, 3),
                                               .size = sizeof(SorterKey) + 8 * words,
                                               .tag = i};
        for (size_t word = 0; word < words; word++)
            record.filler[word] = i + word;
        sorter_add(sorter, &record.key);
    }
    qsort(expected, count, sizeof *expected, compare_keys);

    for (size_t i = 0; i < count; i++) {
        const SorterKey *key = sorter_next(sorter);
        assert_non_null(key);
        assert_memory_equal(key, &expected[i], sizeof *key);
        const guint64 *filler = (const guint64 *)(key + 1);
        for (size_t word = 0; word < (key->size - sizeof *key) / 8; word++)
            assert_int_equal(filler[word], key->tag + word);
    }
    assert_null(sorter_next(sorter));
    assert_true(sorter_check(sorter, NULL));
}

TEST(what_fits_is_sorted_in_memory)
{
    for (size_t count = 0; count < 2000; count = 3 * count + 1)
        check_against_qsort(count, 1 << 20);
}

TEST(many_short_runs_are_merged)
{
    check_against_qsort(5000, 2048);
}

TEST(runs_longer_than_a_read_are_merged)
{
    check_against_qsort(30000, 300000);
}

static int compare_tags(const void *left, const void *right)
{
    return (int)((const SorterKey *)left)->tag - (int)((const SorterKey *)right)->tag;
}

TEST(sorters_of_threads_join_with_ties_broken_and_records_of_any_size)
{
    enum {
        COUNT = 200000,
    };
    Sorter *parts[] = {sorter_new(1 << 20), sorter_new(8 << 20)};
    for (guint32 i = 0; i < COUNT; i++) {
        guint32 place = (guint64)i * 7919 % COUNT, size = place % 50000 ? 32 : 700000;
        if (i < 2)
            sorter_break_ties(parts[i], compare_tags);
        char *record = sorter_make(parts[i % 2], (SorterKey){place / 100, 0, size, place});
        record[size - 1] = (char)place;
    }
    g_autoptr(Sorter) sorter = parts[0];
    sorter_absorb(sorter, parts[1]);
    for (int pass = 0; pass < 2; pass++, sorter_rewind(sorter)) {
        for (guint32 place = 0; place < COUNT; place++) {
            const SorterKey *key = sorter_next(sorter);
            assert_true(key->tag == place && ((const char *)key)[key->size - 1] == (char)place);
        }
        assert_null(sorter_next(sorter));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_sorted_in_memory),
        cmocka_unit_test(many_short_runs_are_merged),
        cmocka_unit_test(runs_longer_than_a_read_are_merged),
        cmocka_unit_test(sorters_of_threads_join_with_ties_broken_and_records_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
