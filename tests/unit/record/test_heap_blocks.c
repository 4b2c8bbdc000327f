#include "record/sources/apis/heap/blocks.h"
#include "unit/unit.h"

/* It fills and empties several times, so that it grows, shrinks and wraps around. */
TEST(it_holds_what_a_hash_table_holds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) plain = g_hash_table_new(NULL, NULL);
    HeapBlocks blocks = {0};
    for (gint64 step = 1; step <= 400000; step++) {
        guint64 address = 16 * (guint64)g_rand_int_range(random, 1, 5000);
        gint64 expected = (gintptr)g_hash_table_lookup(plain, (gpointer)address);
        HeapBlock *block = heap_blocks_find(&blocks, address);
        assert_int_equal(block ? block->time : 0, expected);
        gboolean adds = g_rand_int_range(random, 0, 100) < (step / 50000 % 2 ? 1 : 90);
        if (adds && !block) {
            heap_blocks_add(&blocks, (HeapBlock){address, step});
            g_hash_table_insert(plain, (gpointer)address, (gpointer)step);
        } else if (!adds && block) {
            heap_blocks_remove(&blocks, block);
            g_hash_table_remove(plain, (gpointer)address);
        }
        assert_int_equal(blocks.count, g_hash_table_size(plain));
        assert_true(blocks.slot_count <= MAX(16 * (blocks.count + 1), 256));
    }
    heap_blocks_clear(&blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_holds_what_a_hash_table_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
