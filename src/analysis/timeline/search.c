#include "analysis/timeline/search.h"

#include <string.h>

#include "base/containers/sorting.h"

static char *folded(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1), *lower = g_utf8_casefold(valid, -1);
    return g_utf8_normalize(lower, -1, G_NORMALIZE_DEFAULT_COMPOSE);
}

gboolean name_matches(const char *name, const char *text)
{
    if (g_str_is_ascii(text))
        return strcasestr(name, text) != NULL;
    g_autofree char *whole = folded(name), *part = folded(text);
    return strstr(whole, part) != NULL;
}

static int compare_places(Place a, Place b)
{
    int order = COMPARE(place_event(a).start, place_event(b).start);
    order = order ?: COMPARE(a.lane->id, b.lane->id);
    order = order ?: COMPARE(a.track, b.track);
    return order ?: COMPARE(a.index, b.index);
}

/* The matches on one side of the starting point. */
typedef struct {
    guint64 count;
    Place first, last;
} Side;

static void add_matches(Side *side, const guint8 *label_matches, Place place, guint32 end)
{
    const Track *track = lane_track(place.lane, place.track);
    Place first = place, last = place;
    while (first.index < end && !label_matches[track_label(track, first.index)])
        first.index++;
    if (first.index >= end)
        return;
    for (last.index = end - 1; !label_matches[track_label(track, last.index)];)
        last.index--;

    if (!side->count || compare_places(first, side->first) < 0)
        side->first = first;
    if (!side->count || compare_places(last, side->last) > 0)
        side->last = last;
    guint64 count = 0;
    for (guint32 i = first.index; i <= last.index; i++)
        count += label_matches[track_label(track, i)];
    side->count += count;
}

/* NULL if none does. */
static guint8 *match_labels(const Labels *labels, const char *text,
                            gboolean (*test)(const char *name, const char *text))
{
    bulk_autofree guint8 *matches = bulk_new(guint8, labels->list->len);
    gboolean any = FALSE;
    for (guint i = 0; i < labels->list->len; i++)
        any |= matches[i] = test(labels_name(labels, i), text);
    return any ? g_steal_pointer(&matches) : NULL;
}

/* A summary has ":step" for "step", ":mm" for "mm, seq = 1", and "void fill<int>()" for "fill". */
static gboolean is_called(const char *name, const char *text)
{
    const char *bare = strchr(text, ':') ? strchr(text, ':') + 1 : text;
    const char *inside = *name ? strstr(text, name) : NULL;
    return g_str_equal(name, text) || g_str_equal(name, bare) ||
           (g_str_has_prefix(name, bare) && g_str_has_prefix(name + strlen(bare), ", ")) ||
           (inside && inside == text + strcspn(text, "<(") - strlen(name) &&
            (inside == text || strchr(": ", inside[-1])) && inside[strlen(name)]);
}

Place longest_named(const GPtrArray *lanes, const char *name, TimeWindow window)
{
    Place longest = {0};
    gint64 most = 0;
    const Labels *labels = NULL;
    bulk_autofree guint8 *label_matches = NULL;
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = lanes->pdata[i];
        if (!lane->labels || lane->kind == LANE_COUNTER)
            continue;
        if (lane->labels != labels) {
            bulk_free(label_matches);
            label_matches = match_labels(labels = lane->labels, name, is_called);
        }
        for (guint depth = 0; label_matches && depth < lane->tracks->len; depth++) {
            const Track *track = lane_track(lane, depth);
            for (guint32 at = track_first_visible(track, MAX(window.start, -TIME_LIMIT));
                 at < track->count && track_start(track, at) <= window.end; at++) {
                gint64 length = label_matches[track_label(track, at)]
                                    ? track_end(track, at) - track_start(track, at)
                                    : 0;
                longest = length > most ? (Place){lane, depth, at} : longest;
                most = MAX(most, length);
            }
        }
    }
    return longest;
}

Matches search_lanes(const GPtrArray *lanes, const char *text, Place from, gint64 time)
{
    Side before = {0}, here = {0}, after = {0};
    const Labels *labels = NULL;
    bulk_autofree guint8 *label_matches = NULL;
    if (from.lane)
        time = place_event(from).start;
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = lanes->pdata[i];
        if (lane->labels && lane->labels != labels) {
            labels = lane->labels;
            bulk_free(label_matches);
            label_matches = match_labels(labels, text, name_matches);
        }
        for (guint depth = 0; label_matches && depth < lane->tracks->len; depth++) {
            const Track *track = lane_track(lane, depth);
            Place split = {lane, depth, track_seek(track, time)};
            while (from.lane && split.index < track->count && compare_places(split, from) < 0)
                split.index++;
            add_matches(&before, label_matches, (Place){lane, depth}, split.index);
            if (lane == from.lane && depth == from.track) {
                add_matches(&here, label_matches, split, split.index + 1);
                split.index++;
            }
            add_matches(&after, label_matches, split, track->count);
        }
    }

    guint64 total = before.count + here.count + after.count;
    return (Matches){
        .total = total,
        .next = after.count    ? after.first
                : before.count ? before.first
                               : here.first,
        .previous = before.count  ? before.last
                    : after.count ? after.last
                                  : here.last,
        .next_rank = after.count ? total - after.count + 1 : MIN(total, 1),
        .previous_rank = before.count ?: total,
    };
}
