#include "analysis/frames/cover.h"

#include "base/sorting.h"

typedef struct {
    gint64 start, end;
    gint64 time_before, time_alone_before; /* in all earlier pieces */
} Piece;

void cover_clear(Cover *cover)
{
    g_clear_pointer(&cover->pieces, g_array_unref);
}

void cover_add(Cover *cover, gint64 start, gint64 end)
{
    if (start >= end)
        return;
    cover->pieces = cover->pieces ?: g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_append_vals(cover->pieces, &(Piece){start, end}, 1);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const Piece *)left)->start, ((const Piece *)right)->start);
}

/* Of the piece and all before it, up to `time`. */
static gint64 time_through(const Cover *cover, const Piece *piece, gint64 time, gboolean alone)
{
    TimeWindow part = {piece->start, MIN(piece->end, time)};
    gint64 shared = alone && cover->other ? cover_time(cover->other, part) : 0;
    return (alone ? piece->time_alone_before : piece->time_before) + part.end - part.start - shared;
}

void cover_seal(Cover *cover, const Cover *other)
{
    cover->other = other;
    if (!cover->pieces)
        return;
    sort_array(cover->pieces, compare_starts);
    Piece *pieces = (Piece *)cover->pieces->data, *last = pieces;
    for (guint i = 1; i < cover->pieces->len; i++) {
        if (pieces[i].start <= last->end) {
            last->end = MAX(last->end, pieces[i].end);
            continue;
        }
        last[1] =
            (Piece){pieces[i].start, pieces[i].end, time_through(cover, last, last->end, FALSE),
                    time_through(cover, last, last->end, TRUE)};
        last++;
    }
    g_array_set_size(cover->pieces, last - pieces + 1);
}

static gint64 time_until(const Cover *cover, gint64 time, gboolean alone)
{
    guint begun =
        cover->pieces ? sorted_lower_bound(cover->pieces, &(Piece){time}, compare_starts) : 0;
    return begun ? time_through(cover, &g_array_index(cover->pieces, Piece, begun - 1), time, alone)
                 : 0;
}

gint64 cover_time(const Cover *cover, TimeWindow window)
{
    return time_until(cover, window.end, FALSE) - time_until(cover, window.start, FALSE);
}

gint64 cover_time_alone(const Cover *cover, TimeWindow window)
{
    return time_until(cover, window.end, TRUE) - time_until(cover, window.start, TRUE);
}
