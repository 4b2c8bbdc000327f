/* What --counters names: events, each once, and named sets. */
#pragma once

#include "record/sources/events/schedule.h"
#include "record/sources/events/sets.h"

enum {
    MAX_COUNTER_EVENTS = 256,
};

typedef struct {
    const EventSet *set;
    guint event_count;
    guint events[MAX_SET_EVENTS]; /* positions in the list */
} ChosenSet;

typedef struct CounterList {
    GPtrArray *events; /* EventSpec */
    Array *is_named;   /* gboolean for each event: FALSE if only a set needs it */
    Array *sets;       /* ChosenSet */
    Schedule schedule;
} CounterList;

/* Each of `lists` has commas between its items. */
CounterList *counter_list_parse(const char *const *lists, GError **error);
void counter_list_free(CounterList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CounterList, counter_list_free)
