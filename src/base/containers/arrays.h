/* What the analyses do to arrays of rows: loop over them, group them and put them in order. */
#pragma once

#include "base/containers/gallop.h"
#include "base/containers/key_set.h"
#include "base/containers/sorting.h"

/* Records of one type, each found by its key and made, as zeros, on first use. */
typedef struct {
    KeySet keys;
    Array *records; /* in order of first use */
} Groups;

Groups groups_init(size_t record_size, GDestroyNotify clear_record);
void groups_clear(Groups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Groups, groups_clear)

/* The pointer is valid until the next call. */
static inline void *groups_get(Groups *groups, const gint64 *key, size_t length)
{
    return array_slot(groups->records, key_set_add(&groups->keys, key, length));
}

/* The same, but NULL for a key that has not been used. */
static inline void *groups_find(const Groups *groups, const gint64 *key, size_t length)
{
    guint32 number = key_set_find(&groups->keys, key, length);
    return number == KEY_ABSENT ? NULL : array_slot(groups->records, number);
}

/* Stable. Each element begins with its time, as a gint64. */
void sort_by_time(Array *array);
/* Of two that are so sorted. It takes over `later`. */
void array_merge_by_time(Array *all, Array *later);

/*
 * Among elements that are so sorted, the position of the first at or after `time`. A search near
 * this thread's last one there takes constant time.
 */
guint first_at_time_in(const void *elements, guint count, size_t size, gint64 time);

static inline guint first_at_time(const Array *array, gint64 time)
{
    return array->len ? first_at_time_in(array->data, array->len, array->element_size, time) : 0;
}

typedef struct {
    const char *elements;
    size_t size;
    gint64 time;
} TimeSearch;

static inline gboolean is_earlier(guint position, const void *data)
{
    const TimeSearch *search = data;
    return *(const gint64 *)(search->elements + position * search->size) < search->time;
}

/* For reading: the elements from `start` to `end`, and the last one before, which may be a span. */
Array slice_by_time(const Array *array, gint64 start, gint64 end);

/* The same as first_at_time, for a caller that knows a position near the answer. */
static inline guint first_at_time_near(const Array *array, guint near, gint64 time)
{
    return gallop(array->len, near, is_earlier,
                  &(TimeSearch){array->data, array->element_size, time});
}
