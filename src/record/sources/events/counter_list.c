#include "record/sources/events/counter_list.h"

#include "base/error.h"

static gboolean are_alike(const EventSpec *a, const EventSpec *b)
{
    return memcmp(&a->attributes, &b->attributes, sizeof a->attributes) == 0 && a->box == b->box &&
           a->is_cha == b->is_cha && a->boxes->len == b->boxes->len;
}

/* A CHA has no counter to spare for a second spelling of one event. */
static gboolean add_event(CounterList *list, const char *text, guint *position, GError **error)
{
    g_autoptr(EventSpec) event = event_parse(text, error);
    if (!event)
        return FALSE;
    for (*position = 0; *position < list->events->len; ++*position) {
        const EventSpec *earlier = list->events->pdata[*position];
        gboolean has_same_name = g_str_equal(earlier->name, event->name);
        if ((has_same_name || event->is_cha) && are_alike(earlier, event))
            return TRUE;
        if (has_same_name)
            return fail_usage(error, "two different events are called '%s'", event->name);
    }
    if (list->events->len == MAX_COUNTER_EVENTS)
        return fail_usage(error, "at most %d events can be counted", MAX_COUNTER_EVENTS);
    g_ptr_array_add(list->events, g_steal_pointer(&event));
    array_set_size(list->is_named, list->events->len);
    return TRUE;
}

static gboolean add_set(CounterList *list, const EventSet *set, GError **error)
{
    for (guint i = 0; i < list->sets->len; i++) {
        if (array_index(list->sets, ChosenSet, i).set == set)
            return TRUE;
    }
    ChosenSet chosen = {set};
    for (const char *const *text = set->events; *text; text++) {
        if (!add_event(list, *text, &chosen.events[chosen.event_count++], error))
            return FALSE;
    }
    array_add(list->sets, chosen);
    return TRUE;
}

CounterList *counter_list_parse(const char *const *lists, GError **error)
{
    g_autoptr(CounterList) list = g_new0(CounterList, 1);
    list->events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    list->is_named = array_new(sizeof(gboolean));
    list->sets = array_new(sizeof(ChosenSet));
    for (; *lists; lists++) {
        g_auto(GStrv) items = event_split_list(*lists);
        for (char **item = items; *item; item++) {
            const EventSet *set = event_set_called(*item);
            guint position = 0;
            if (set ? !add_set(list, set, error) : !add_event(list, *item, &position, error))
                return NULL;
            if (!set)
                array_index(list->is_named, gboolean, position) = TRUE;
        }
    }
    list->schedule = schedule_events(list->events);
    return g_steal_pointer(&list);
}

void counter_list_free(CounterList *list)
{
    if (!list)
        return;
    g_ptr_array_unref(list->events);
    array_unref(list->is_named);
    array_unref(list->sets);
    schedule_clear(&list->schedule);
    g_free(list);
}
