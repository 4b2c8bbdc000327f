/* An array for each key, made on first use. */
#pragma once

#include "base/containers/key_set.h"

typedef struct {
    KeySet keys;
    Array *all; /* Array *, by the key's number */
    size_t element_size;
} Lists;

Lists lists_init(size_t element_size);
void lists_clear(Lists *lists);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lists, lists_clear)

static inline Array *lists_get(Lists *lists, const gint64 *key, size_t length)
{
    Array **list = array_slot(lists->all, key_set_add(&lists->keys, key, length));
    return *list ?: (*list = array_new(lists->element_size));
}

/* NULL for a key that has not been used. */
static inline Array *lists_find(const Lists *lists, const gint64 *key, size_t length)
{
    guint32 number = key_set_find(&lists->keys, key, length);
    return number == KEY_ABSENT ? NULL : array_index(lists->all, Array *, number);
}
