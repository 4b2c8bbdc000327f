#include "model/presents/interval_set.h"

#include "base/containers/sorting.h"

typedef struct {
    gint64 start, end;
    gint64 time_before, time_alone_before; /* in all earlier pieces */
} Piece;

void interval_set_clear(IntervalSet *set)
{
    g_clear_pointer(&set->pieces, array_unref);
}

void interval_set_add(IntervalSet *set, gint64 start, gint64 end)
{
    if (start >= end)
        return;
    set->pieces = set->pieces ?: array_new(sizeof(Piece));
    array_append(set->pieces, &(Piece){start, end}, 1);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const Piece *)left)->start, ((const Piece *)right)->start);
}

/* Of the piece and all before it, up to `time`. */
static gint64 time_through(const IntervalSet *set, const Piece *piece, gint64 time, gboolean alone)
{
    TimeWindow part = {piece->start, MIN(piece->end, time)};
    gint64 shared = alone && set->other ? interval_set_time(set->other, part) : 0;
    return (alone ? piece->time_alone_before : piece->time_before) + part.end - part.start - shared;
}

void interval_set_seal(IntervalSet *set, const IntervalSet *other)
{
    set->other = other;
    if (!set->pieces)
        return;
    sort_array(set->pieces, compare_starts);
    Piece *pieces = (Piece *)set->pieces->data, *last = pieces;
    for (guint i = 1; i < set->pieces->len; i++) {
        if (pieces[i].start <= last->end) {
            last->end = MAX(last->end, pieces[i].end);
            continue;
        }
        last[1] = (Piece){pieces[i].start, pieces[i].end, time_through(set, last, last->end, FALSE),
                          time_through(set, last, last->end, TRUE)};
        last++;
    }
    array_set_size(set->pieces, last - pieces + 1);
}

static gint64 time_until(const IntervalSet *set, gint64 time, gboolean alone)
{
    guint begun = set->pieces ? sorted_lower_bound(set->pieces, &(Piece){time}, compare_starts) : 0;
    return begun ? time_through(set, &array_index(set->pieces, Piece, begun - 1), time, alone) : 0;
}

gint64 interval_set_time(const IntervalSet *set, TimeWindow window)
{
    return time_until(set, window.end, FALSE) - time_until(set, window.start, FALSE);
}

gint64 interval_set_time_alone(const IntervalSet *set, TimeWindow window)
{
    return time_until(set, window.end, TRUE) - time_until(set, window.start, TRUE);
}
