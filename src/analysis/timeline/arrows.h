/*
 * Arrows between threads: something that one did at one time reached another at a later one. To add
 * a kind, write a function that reads them, and list it in arrow_kinds.c.
 */
#pragma once

#include "analysis/timeline/event_details.h"
#include "model/window.h"

typedef struct {
    gint64 thread; /* globalTid */
    gint64 time;
} ArrowEnd;

typedef struct {
    ArrowEnd from, to;
    gint64 value;
} Arrow;

typedef struct {
    const char *name;    /* plural, as in "messages" */
    const char *lane;    /* the label of the lanes that it joins */
    const char *leads;   /* what happened at its start, as in "Sent" */
    const char *follows; /* and at its end */
    const char *value;   /* what an Arrow's value counts, or NULL if it has none */
    void (*read)(Report *report, Array *arrows); /* in any order */
} ArrowKind;

enum {
    ARROW_KIND_COUNT = 2,
};

/* Ends with an empty entry. */
extern const ArrowKind arrow_kinds[];

typedef struct ArrowIndex ArrowIndex;

/* Add its arrows in order of their earlier end, and finish it before anything reads it. */
ArrowIndex *arrow_index_new(void);
void arrow_index_add(ArrowIndex *index, const Arrow *arrow);
void arrow_index_finish(ArrowIndex *index);
void arrow_index_free(ArrowIndex *index);
void archive_arrow_index(Archive *archive, ArrowIndex **index);

guint arrow_index_count(const ArrowIndex *index);
Arrow arrow_index_get(const ArrowIndex *index, guint position);

/* All of one kind. They are read on first use. */
const ArrowIndex *report_arrows(Report *report, const ArrowKind *kind);

typedef struct {
    Array *arrows;
    guint64 total; /* of which `arrows` is an even sample; an estimate if it is very large */
} ArrowSample;

/*
 * At most `limit` of those that cross `window` and have an end in one of `groups` (Group), or in
 * any if that is empty. Moving the window sideways keeps the same ones.
 */
ArrowSample arrows_in(Report *report, const ArrowKind *kind, TimeWindow window, const Array *groups,
                      guint limit);

/* The same, for arrows that are of no listed kind. */
ArrowSample arrow_index_sample(const ArrowIndex *index, TimeWindow window, const Array *groups,
                               guint limit);

/* The lanes of one kind, by thread. */
GHashTable *arrow_lanes(const GPtrArray *lanes, const ArrowKind *kind);
static inline const Lane *arrow_lane(GHashTable *lanes, ArrowEnd end)
{
    return g_hash_table_lookup(lanes, &end.thread);
}

typedef struct {
    Link events;
    Arrow arrow;
} ArrowLink;

/* At most `limit` ArrowLinks, for the arrows that begin or end in the event at `place`. */
Array *arrow_links(Report *report, const GPtrArray *lanes, const ArrowKind *kind, Place place,
                   guint limit);
