#include "analysis/timeline/event_list.h"
#include "unit/unit.h"

static GPtrArray *stack(EventList *list)
{
    GPtrArray *tracks = g_ptr_array_new_with_free_func((GDestroyNotify)track_free);
    event_list_stack_spans(list, tracks);
    return tracks;
}

/* Writes a range after those inside it, as a program does, and notes its depth as its label. */
static gint64 add_nested(EventList *list, GRand *random, gint64 start, guint32 depth)
{
    gint64 end = start + g_rand_int_range(random, 0, 2);
    for (int children = depth < 7 ? g_rand_int_range(random, 0, 4) : 0; children; children--)
        end = add_nested(list, random, end, depth + 1);
    end++;
    event_list_add(list, (Event){start, (double)(end - start), depth, list->count});
    return end;
}

TEST(nested_ranges_lie_at_their_depth_in_whatever_order_they_come)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int shuffled = 0; shuffled <= 1; shuffled++) {
        EventList list = {0};
        for (gint64 time = 0; list.count < 20000;)
            time = add_nested(&list, random, time, 0);
        for (gsize i = 1; shuffled && i < list.count; i++) {
            Event *other = &list.events[g_rand_int_range(random, 0, i + 1)], event = *other;
            *other = list.events[i];
            list.events[i] = event;
        }

        gsize unseen = list.count;
        g_autoptr(GPtrArray) tracks = stack(&list);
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
    EventList list = {0};
    for (guint32 i = 0; i < MAX_DEPTH + 10; i++)
        event_list_add(&list, (Event){i, 2 * MAX_DEPTH});
    g_autoptr(GPtrArray) tracks = stack(&list);
    assert_int_equal(tracks->len, MAX_DEPTH);
    assert_int_equal(((Track *)tracks->pdata[MAX_DEPTH - 1])->count, 11);
}

/* Long enough that lists are released in several steps. */
TEST(long_lists_are_joined_and_sorted_whole)
{
    enum {
        COUNT = 1200000
    };
    EventList halves[2] = {0};
    for (guint32 i = 0; i < COUNT; i++)
        event_list_add(&halves[i % 2], (Event){.start = (COUNT - 1 - i) / 3, .row = COUNT - 1 - i});
    event_list_move(&halves[0], &halves[1]);
    assert_int_equal(halves[1].count, 0);

    g_autoptr(GPtrArray) tracks = stack(&halves[0]);
    const Track *track = tracks->pdata[0];
    guint32 in_order = 0;
    while (in_order < track->count && track_event(track, in_order).row == in_order)
        in_order++;
    assert_int_equal(in_order, COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_ranges_lie_at_their_depth_in_whatever_order_they_come),
        cmocka_unit_test(spans_beyond_the_deepest_track_share_it),
        cmocka_unit_test(long_lists_are_joined_and_sorted_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
