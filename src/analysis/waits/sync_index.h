/* What threads did that may have ended another's wait, found by object and time. */
#pragma once

#include "base/containers/arrays.h"

/* What a wait must have in common with the event that ended it. */
typedef struct {
    gint64 group, object;
} SyncKey;

typedef struct {
    gint64 time, end;
    guint32 thread, stack;
} SyncEvent;

typedef struct {
    Groups ends;    /* guint32, by key: how many it has, and once sorted, where they end */
    Array *events;  /* once sorted, those of each key are together and in order of time */
    Array *numbers; /* guint32: the key of each, until they are sorted */
} SyncIndex;

SyncIndex sync_index_init(void);
void sync_index_clear(SyncIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SyncIndex, sync_index_clear)

void sync_index_add(SyncIndex *index, SyncKey key, SyncEvent event);
/* Call it once, after the last is added and before any is looked for. */
void sync_index_sort(SyncIndex *index);

/* The events of the key with that number, which is below `ends.keys.count`. */
const SyncEvent *sync_index_events(const SyncIndex *index, guint32 number, guint *count);
/* The last one up to `time` by another thread than `waiter`, or NULL. */
const SyncEvent *sync_index_last(const SyncIndex *index, SyncKey key, gint64 time, guint32 waiter);

/* The last one at exactly that time, or NULL. */
static inline const SyncEvent *sync_index_at(const SyncIndex *index, SyncKey key, gint64 time)
{
    const SyncEvent *event = sync_index_last(index, key, time, G_MAXUINT32);
    return event && event->time == time ? event : NULL;
}
