/* The events that perf names alike on every processor. */
#pragma once

#include "record/sources/events/event.h"

typedef struct {
    const char *name;
    const char *other_name; /* or NULL */
    guint32 type;
    guint64 config;
    const char *description;
    guint64 usual_period;
    gboolean only_in_kernel;
} GenericEvent;

/* An array of GenericEvent that lasts. */
const Array *generic_events(void);

/* If `text` is such a name, or a raw code such as r1b7, encodes it and returns its modifiers. */
const char *generic_event_find(EventSpec *event, const char *text);

/* Adds what is known of an event by its encoding, however it was written. */
void generic_event_characterize(EventSpec *event);
