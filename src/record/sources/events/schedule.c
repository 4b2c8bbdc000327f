#include "record/sources/events/schedule.h"

#include "record/sources/events/cha.h"

#define THREAD_FILTER_IS_ON ((guint64)1 << 19)
#define UNPLACED G_MAXUINT

/* By the number of their bit. */
static const char *const rules[] = {
    "a box has only four counters",
    "TOR_OCCUPANCY and RXC_OCCUPANCY fit counter 0 alone",
    "TOR events share one filter for opcodes, nodes and memory",
    "LLC_LOOKUP events share one state filter",
    "events with tid_en share one thread filter",
};

static gboolean needs_first_counter(const EventSpec *event)
{
    return cha_event_code(event) == CHA_TOR_OCCUPANCY || cha_event_code(event) == CHA_RXC_OCCUPANCY;
}

static Clashes clashes_between(const EventSpec *a, const EventSpec *b)
{
    guint8 code_a = cha_event_code(a), code_b = cha_event_code(b);
    guint64 differences = a->attributes.config1 ^ b->attributes.config1;
    Clashes clashes = 0;
    if (needs_first_counter(a) && needs_first_counter(b))
        clashes |= CLASH_FIRST_COUNTER;
    if (cha_is_tor(code_a) && cha_is_tor(code_b) && differences >> 32)
        clashes |= CLASH_TOR_FILTER;
    if (code_a == CHA_LLC_LOOKUP && code_b == CHA_LLC_LOOKUP && (differences >> 17 & 0x3ff))
        clashes |= CLASH_STATE_FILTER;
    if (a->attributes.config & b->attributes.config & THREAD_FILTER_IS_ON && differences & 0x1ff)
        clashes |= CLASH_THREAD_FILTER;
    return clashes;
}

static gboolean is_on_box(const EventSpec *event, int box)
{
    return event->box == EVERY_BOX || event->box == box;
}

static Clashes clashes_in_turn(const GPtrArray *events, const guint *turns, guint turn,
                               const EventSpec *newcomer)
{
    Clashes clashes = 0;
    for (int box = 0; box < CHA_MAX_BOXES; box++) {
        guint used = 0;
        for (guint i = 0; is_on_box(newcomer, box) && i < events->len; i++) {
            const EventSpec *event = events->pdata[i];
            if (event->is_cha && turns[i] == turn && is_on_box(event, box)) {
                clashes |= clashes_between(event, newcomer);
                used++;
            }
        }
        clashes |= used == CHA_COUNTERS ? CLASH_COUNTERS : 0;
    }
    return clashes;
}

enum {
    RANK_COUNT = 5,
};

/*
 * The choosiest go first, and the rest fill the gaps. TOR events with the same filter thus share a
 * turn, so that an occupancy and the inserts that it is divided by see the same requests.
 */
static int rank_of(const EventSpec *event)
{
    guint8 code = cha_event_code(event);
    return code == CHA_TOR_OCCUPANCY   ? 0
           : code == CHA_TOR_INSERTS   ? 1
           : code == CHA_RXC_OCCUPANCY ? 2
           : code == CHA_LLC_LOOKUP    ? 3
                                       : 4;
}

Schedule schedule_events(const GPtrArray *events)
{
    Schedule schedule = {array_sized_new(sizeof(guint), events->len), 1};
    for (guint i = 0; i < events->len; i++) {
        guint turn = ((const EventSpec *)events->pdata[i])->is_cha ? UNPLACED : 0;
        array_add(schedule.turns, turn);
    }
    guint *turns = (guint *)schedule.turns->data;
    for (int rank = 0; rank < RANK_COUNT; rank++) {
        for (guint i = 0; i < events->len; i++) {
            if (turns[i] != UNPLACED || rank_of(events->pdata[i]) != rank)
                continue;
            guint turn = 0;
            Clashes met = 0;
            for (Clashes here; (here = clashes_in_turn(events, turns, turn, events->pdata[i]));) {
                met |= here;
                turn++;
            }
            turns[i] = turn;
            if (turn == schedule.turn_count) {
                schedule.turn_count++;
                schedule.clashes |= met;
            }
        }
    }
    return schedule;
}

void schedule_clear(Schedule *schedule)
{
    g_clear_pointer(&schedule->turns, array_unref);
}

char *schedule_explain(const Schedule *schedule)
{
    if (schedule->turn_count == 1)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the CHA events must take turns in %u groups, so their counts are scaled",
                    schedule->turn_count);
    const char *separator = ": ";
    for (guint bit = 0; bit < G_N_ELEMENTS(rules); bit++) {
        if (schedule->clashes >> bit & 1) {
            g_string_append_printf(text, "%s%s", separator, rules[bit]);
            separator = "; ";
        }
    }
    return g_string_free(text, FALSE);
}
