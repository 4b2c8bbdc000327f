#include "record/sources/events/cha.h"
#include "record/sources/events/schedule.h"
#include "unit/unit.h"

static GPtrArray *random_events(GRand *random)
{
    static const guint8 codes[] = {0x00, 0x50, 0x11, 0x34, 0x35, 0x35, 0x36};
    GPtrArray *events = g_ptr_array_new_with_free_func(g_free);
    for (int left = g_rand_int_range(random, 1, 13); left; left--) {
        EventSpec *event = g_new0(EventSpec, 1);
        guint8 code = codes[g_rand_int_range(random, 0, sizeof codes)];
        guint64 filter = g_rand_int_range(random, 1, 3);
        event->is_cha = g_rand_int_range(random, 0, 8) > 0;
        event->box = g_rand_boolean(random) ? EVERY_BOX : g_rand_int_range(random, 26, 28);
        event->attributes.config = code;
        event->attributes.config1 = code == 0x34       ? filter << 17
                                    : cha_is_tor(code) ? filter << 32
                                                       : 0;
        g_ptr_array_add(events, event);
    }
    return events;
}

/* Programs one box as the driver would. With null `turns`, all events are in the turn. */
static gboolean box_can_count(const GPtrArray *events, const guint *turns, guint turn, int box)
{
    int counters = 0, on_first = 0;
    guint64 filters[2] = {0};
    for (guint i = 0; i < events->len; i++) {
        const EventSpec *event = events->pdata[i];
        guint64 code = event->attributes.config, filter = event->attributes.config1;
        if (!event->is_cha || (turns && turns[i] != turn) || (event->box >= 0 && event->box != box))
            continue;
        guint64 *shared = &filters[code == 0x34];
        on_first += code == 0x11 || code == 0x36;
        if (++counters > 4 || on_first > 1 || (filter && *shared && *shared != filter))
            return FALSE;
        *shared |= filter;
    }
    return TRUE;
}

TEST(each_turn_fits_each_box_and_turns_are_taken_only_if_need_be)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    guint with_turns = 0;
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GPtrArray) events = random_events(random);
        g_auto(Schedule) schedule = schedule_events(events);
        const guint *turns = (const guint *)schedule.turns->data;
        gboolean fit_at_once = TRUE;
        for (int box = 25; box < CHA_MAX_BOXES; box++) {
            fit_at_once &= box_can_count(events, NULL, 0, box);
            for (guint turn = 0; turn < schedule.turn_count; turn++)
                assert_true(box_can_count(events, turns, turn, box));
        }
        for (guint i = 0; i < events->len; i++)
            assert_in_range(turns[i], 0, schedule.turn_count - 1);
        assert_int_equal(schedule.turn_count == 1, fit_at_once);
        assert_int_equal(schedule.clashes == 0, fit_at_once);
        with_turns += !fit_at_once;
    }
    assert_in_range(with_turns, 500, 2500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_turn_fits_each_box_and_turns_are_taken_only_if_need_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
