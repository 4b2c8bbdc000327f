/* A table's events in order of start, among which those of a window are found quickly. */
#pragma once

#include "model/events/events.h"

typedef struct {
    Array *spans;      /* each begins with its start and its end, as gint64 */
    Array *block_ends; /* the latest end in each run of SPAN_BLOCK */
} SpanList;

enum {
    SPAN_BLOCK = 512,
};

SpanList span_list_init(const Report *report, size_t span_size);
void span_list_clear(SpanList *list);
void span_list_transfer(Archive *archive, SpanList *list, size_t span_size);

/* Calls `read` on each core, to add a part's events to `spans`. Ties stay in the order of rows. */
void span_list_read(SpanList *list, EventScan *scan,
                    void (*read)(EventScan *part, Array *spans, void *data), void *data);
/* After the last of those, and before anything is looked for. */
void span_list_finish(SpanList *list);

static inline const gint64 *span_list_times(const SpanList *list, guint position)
{
    return (const gint64 *)(list->spans->data + (size_t)position * list->spans->element_size);
}

/* The first from `position` on that touches the time from `window`'s start to its end; or `len`. */
static inline guint span_list_next(const SpanList *list, TimeWindow window, guint position)
{
    for (guint count = list->spans->len; position < count;) {
        if (position % SPAN_BLOCK == 0 &&
            array_index(list->block_ends, gint64, position / SPAN_BLOCK) < window.start) {
            position += MIN(SPAN_BLOCK, count - position);
            continue;
        }
        const gint64 *times = span_list_times(list, position);
        if (times[0] > window.end)
            break;
        if (times[1] >= window.start)
            return position;
        position++;
    }
    return list->spans->len;
}
