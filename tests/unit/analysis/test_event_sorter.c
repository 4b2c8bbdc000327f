#include "analysis/timeline/event_sorter.h"
#include "analysis/timeline/lane.h"
#include "base/containers/sorting.h"
#include "unit/unit.h"

static GPtrArray *stack(const Array *events, BlockPool *pool)
{
    g_autoptr(EventSorter) sorter = event_sorter_new(TRACK_SPANS, 1);
    foreach(const Event, event, events) event_sorter_add(sorter, 0, *event);
    event_sorter_finish(sorter);
    g_auto(EventMerge) merge = {0};
    event_merge_take(&merge, sorter, 0, 0);
    GPtrArray *tracks = g_ptr_array_new();
    event_merge_stack_spans(&merge, pool, tracks);
    return tracks;
}

/* Writes a range after those inside it, as a program does, and notes its depth as its label. */
static gint64 add_nested(Array *list, GRand *random, gint64 start, guint32 depth)
{
    gint64 end = start + g_rand_int_range(random, 0, 2);
    for (int children = depth < 7 ? g_rand_int_range(random, 0, 4) : 0; children; children--)
        end = add_nested(list, random, end, depth + 1);
    end++;
    array_append(list, &(Event){start, (double)(end - start), depth, list->len}, 1);
    return end;
}

TEST(nested_ranges_lie_at_their_depth_in_whatever_order_they_come)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int shuffled = 0; shuffled <= 1; shuffled++) {
        g_autoptr(BlockPool) pool = block_pool_new();
        g_autoptr(Array) list = array_new(sizeof(Event));
        for (gint64 time = 0; list->len < 20000;)
            time = add_nested(list, random, time, 0);
        for (gsize i = 1; shuffled && i < list->len; i++) {
            Event *other = &array_index(list, Event, g_rand_int_range(random, 0, i + 1)),
                  event = *other;
            *other = array_index(list, Event, i);
            array_index(list, Event, i) = event;
        }

        gsize unseen = list->len;
        g_autoptr(GPtrArray) tracks = stack(list, pool);
        for (guint depth = 0; depth < tracks->len; depth++) {
            const Track *track = tracks->pdata[depth];
            for (guint32 i = 0; i < track->count; i++, unseen--) {
                assert_int_equal(track_event(track, i).label, depth);
                assert_true(i == 0 || track_end(track, i - 1) <= track_event(track, i).start);
            }
        }
        assert_int_equal(unseen, 0);
    }
}

TEST(spans_beyond_the_deepest_track_share_it)
{
    g_autoptr(BlockPool) pool = block_pool_new();
    g_autoptr(Array) list = array_new(sizeof(Event));
    for (guint32 i = 0; i < MAX_DEPTH + 10; i++)
        array_append(list, &(Event){i, 2 * MAX_DEPTH}, 1);
    g_autoptr(GPtrArray) tracks = stack(list, pool);
    assert_int_equal(tracks->len, MAX_DEPTH);
    assert_int_equal(((Track *)tracks->pdata[MAX_DEPTH - 1])->count, 11);
}

static int compare_values(const void *left, const void *right)
{
    const Event *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->size, a->size) ?: COMPARE(a->row, b->row);
}

TEST(each_lane_of_several_sorters_comes_back_in_order)
{
    enum {
        LANES = 7,
        EACH = 20000,
        FIRST_LABEL = 100,
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(EventSorter) first = event_sorter_new(TRACK_COUNTER, 2);
    g_autoptr(EventSorter) second = event_sorter_new(TRACK_COUNTER, 2);
    Array *plain[LANES];
    for (guint lane = 0; lane < LANES; lane++)
        plain[lane] = array_new(sizeof(Event));
    for (guint32 row = 0; row < 2 * EACH; row++) {
        /* The last lane gets none. */
        guint32 lane = g_rand_int_range(random, 0, LANES - 1);
        Event event = {g_rand_int_range(random, -50, 50), g_rand_int_range(random, -4, 4) / 2.0,
                       lane, row};
        event_sorter_add(row < EACH ? first : second, lane, event);
        event.label += row < EACH ? 0 : FIRST_LABEL;
        array_add(plain[lane], event);
    }
    event_sorter_finish(first);
    event_sorter_finish(second);

    for (guint lane = 0; lane < LANES; lane++) {
        g_autoptr(Array) expected = plain[lane];
        sort_array(expected, compare_values);
        g_auto(EventMerge) merge = {0};
        event_merge_take(&merge, first, lane, 0);
        event_merge_take(&merge, second, lane, FIRST_LABEL);
        Event found;
        foreach(const Event, event, expected)
        {
            assert_true(event_merge_next(&merge, &found));
            assert_memory_equal(&found, event, sizeof found);
        }
        assert_false(event_merge_next(&merge, &found));
    }
}

int main(void)
{
    /* So that a buffer fills many times. */
    memory_set_limit(1000000);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_ranges_lie_at_their_depth_in_whatever_order_they_come),
        cmocka_unit_test(spans_beyond_the_deepest_track_share_it),
        cmocka_unit_test(each_lane_of_several_sorters_comes_back_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
