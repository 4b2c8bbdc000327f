/* What threads did that may have ended another's wait, found by object and time. */
#pragma once

#include "base/arrays.h"

/* What a wait must have in common with the deed that ended it. */
typedef struct {
    gint64 group, object;
} DeedKey;

typedef struct {
    gint64 time, end;
    guint32 thread, stack;
} Deed;

typedef struct {
    Groups ends;     /* guint32, by key: how many it has, and once sorted, where they end */
    GArray *deeds;   /* once sorted, those of each key are together and in order of time */
    GArray *numbers; /* guint32: the key of each, until they are sorted */
} Deeds;

Deeds deeds_init(void);
void deeds_clear(Deeds *deeds);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Deeds, deeds_clear)

void deeds_add(Deeds *deeds, DeedKey key, Deed deed);
/* Call it once, after the last is added and before any is looked for. */
void deeds_sort(Deeds *deeds);

/* The deeds of the key with that number, which is below `ends.keys.count`. */
const Deed *deeds_of(const Deeds *deeds, guint32 number, guint *count);
/* The last one up to `time` by another thread than `waiter`, or NULL. */
const Deed *deeds_last(const Deeds *deeds, DeedKey key, gint64 time, guint32 waiter);
