/* Walks the sorted events, keeping each track's spans nested and pairing calls with GPU work. */
#include "base/containers/heap.h"
#include "base/progress.h"
#include "export/trace/parts.h"

typedef struct {
    Array *open_ends;  /* gint64, the innermost span last */
    Array *idle_lanes; /* guint32: overflow tracks of this one that hold no span now */
    guint32 crowded;   /* for an overflow track, the one that it relieves; else its own number */
    double value;
    gboolean has_early_value; /* from before the window */
} TrackState;

typedef struct {
    Trace *trace;
    const TraceFormat *callbacks;
    void *format;
    Array *states;
    TimeHeap open_spans; /* by end; `item` is the track */
    guint32 next_flow;
    gboolean is_in_window;
} Player;

#define STATE(player, track) (&array_index((player)->states, TrackState, track))
#define TRACK(player, track) ((const TraceTrack *)(player)->trace->tracks->pdata[track])

static void state_clear(void *data)
{
    TrackState *state = data;
    array_unref(state->open_ends);
    array_unref(state->idle_lanes);
}

static void announce_new_tracks(Player *player)
{
    for (guint32 track = player->states->len; track < player->trace->tracks->len; track++) {
        TrackState state = {array_new(sizeof(gint64)), array_new(sizeof(guint32)), track};
        array_add(player->states, state);
        player->callbacks->track(player->format, TRACK(player, track));
    }
}

static void end_spans_until(Player *player, gint64 time)
{
    while (player->open_spans.count && player->open_spans.entries[0].time <= time) {
        HeapEntry span = heap_pop(&player->open_spans);
        TrackState *state = STATE(player, span.item);
        array_set_size(state->open_ends, state->open_ends->len - 1);
        if (state->crowded != span.item)
            array_add(STATE(player, state->crowded)->idle_lanes, span.item);
        if (player->callbacks->span_end)
            player->callbacks->span_end(player->format, TRACK(player, span.item), span.time);
    }
}

static guint32 take_overflow_track(Player *player, guint32 crowded)
{
    Array *idle = STATE(player, crowded)->idle_lanes;
    if (idle->len) {
        guint32 track = array_index(idle, guint32, idle->len - 1);
        array_set_size(idle, idle->len - 1);
        return track;
    }
    guint32 track = trace_overflow_track(player->trace, TRACK(player, crowded));
    announce_new_tracks(player);
    STATE(player, track)->crowded = crowded;
    return track;
}

static guint32 open_span(Player *player, const SorterKey *span)
{
    guint32 track = span->tag;
    const Array *ends = STATE(player, track)->open_ends;
    if (ends->len && span->end > array_index(ends, gint64, ends->len - 1))
        track = take_overflow_track(player, track);
    array_add(STATE(player, track)->open_ends, span->end);
    heap_push(&player->open_spans, (HeapEntry){.time = span->end, .item = track});
    return track;
}

/* Work that is timed before its call, or lacks one, gets no arrow. */
static TraceFlows take_flows(Player *player, const TraceEvent *event)
{
    if (!event->cause)
        return (TraceFlows){0};
    Cause *cause = &array_index(player->trace->causes, Cause, event->cause - 1);
    if (event->is_effect) {
        cause->waiting_work--;
        return (TraceFlows){.ended = cause->next_flow ? cause->next_flow++ : 0};
    }
    if (cause->next_flow)
        return (TraceFlows){0};
    cause->next_flow = player->next_flow;
    player->next_flow += cause->waiting_work;
    return (TraceFlows){cause->next_flow, cause->waiting_work};
}

static void play_value(Player *player, const TraceEvent *event)
{
    TrackState *state = STATE(player, event->key.tag);
    state->value = event->details[0].real + (event->kind == TRACE_CHANGE ? state->value : 0);
    state->has_early_value |= !player->is_in_window;
    if (player->is_in_window)
        player->callbacks->value(player->format, TRACK(player, event->key.tag), event->key.start,
                                 state->value);
}

/* Counters start at the level that they had reached. */
static void enter_window(Player *player)
{
    player->is_in_window = TRUE;
    for (guint32 track = 0; track < player->states->len; track++) {
        const TrackState *state = STATE(player, track);
        if (state->has_early_value)
            player->callbacks->value(player->format, TRACK(player, track),
                                     player->trace->window.start, state->value);
    }
}

static void play_event(Player *player, const TraceEvent *event)
{
    if (!player->is_in_window && event->key.start >= player->trace->window.start)
        enter_window(player);
    end_spans_until(player, event->key.start);
    if (event->kind == TRACE_VALUE || event->kind == TRACE_CHANGE) {
        play_value(player, event);
        return;
    }
    guint32 track = event->kind == TRACE_SPAN ? open_span(player, &event->key) : event->key.tag;
    player->callbacks->event(player->format, TRACK(player, track), event,
                             take_flows(player, event));
}

gboolean trace_play(Trace *trace, const TraceFormat *callbacks, void *format, const Sink *sink,
                    GError **error)
{
    g_autoptr(Array) states = array_new(sizeof(TrackState));
    array_set_clear_func(states, state_clear);
    Player player = {trace, callbacks, format, states, .next_flow = 1};
    announce_new_tracks(&player);

    g_autoptr(Progress) progress = progress_new("Writing events");
    guint64 played = 0;
    for (const SorterKey *key; !sink->failure && (key = sorter_next(trace->events));) {
        play_event(&player, (const TraceEvent *)key);
        if (++played % 65536 == 0)
            progress_update(progress, played, sorter_count(trace->events));
    }
    if (!player.is_in_window)
        enter_window(&player);
    end_spans_until(&player, G_MAXINT64);
    g_free(player.open_spans.entries);
    return sorter_check(trace->events, error);
}
