/* An event that the kernel can count, from any of the ways to write one. */
#pragma once

#include <linux/perf_event.h>

#include "record/sources/events/pmu.h"

enum {
    MAX_EVENT_TEXT = 1024,
    EVERY_BOX = -1,
};

typedef struct EventSpec {
    char *name;                        /* as it was written */
    struct perf_event_attr attributes; /* its type, its config and the levels that it leaves out */
    gboolean levels_chosen;            /* by a modifier such as :u */
    gboolean only_in_kernel;           /* so that leaving the kernel out would count nothing */
    char *unit;                        /* NULL for plain occurrences */
    double scale;                      /* units in a count */
    guint64 usual_period;              /* for sampling; 0 for a clock */

    /* The Pmu of each box, if it is counted for whole sockets; empty if for the program. */
    GPtrArray *boxes;
    int box;         /* the one that was named, or EVERY_BOX */
    gboolean is_cha; /* the rules of the Skylake-X CHA hold */
    char *absence;   /* why this machine cannot count it, where that is known without trying */
} EventSpec;

/* An event of a PMU that this machine lacks is no error if it can be encoded: see `absence`. */
EventSpec *event_parse(const char *text, GError **error);
/* EVENT[@PERIOD]. `period` is left alone if there is none. */
EventSpec *event_parse_with_period(const char *text, guint64 *period, GError **error);
void event_free(EventSpec *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSpec, event_free)

/* Splits at the commas that are not between the slashes of pmu/term,term/. */
GStrv event_split_list(const char *list);

/* Whether it counts nanoseconds of CPU time. */
gboolean event_is_clock(const EventSpec *event);

/* For the parsers of each notation: applies letters such as "uk" or "pp". */
gboolean event_apply_modifiers(EventSpec *event, const char *letters, GError **error);
