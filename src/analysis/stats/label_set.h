/* Numbers the distinct rows of labels 0, 1, 2... in the order they are first added. */
#pragma once

#include "base/containers/key_set.h"
#include "base/value.h"

/* All zeros but for `width` is an empty one. */
typedef struct {
    size_t width; /* how many labels a row has */
    KeySet keys;
    gint64 *scratch;
    size_t scratch_words;
} LabelSet;

void label_set_clear(LabelSet *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabelSet, label_set_clear)

/* Texts are copied. */
guint32 label_set_add(LabelSet *set, const Value *labels);

/* A row as a key of `keys`. Equal rows have equal words. */
typedef struct {
    const gint64 *words;
    size_t length;
} PackedLabels;

/* Valid until the next is added. */
static inline PackedLabels label_set_packed(const LabelSet *set, guint32 number)
{
    const size_t *bounds = set->keys.bounds + number;
    return (PackedLabels){key_set_key(&set->keys, number), bounds[1] - bounds[0]};
}

/* The texts point into the words. */
void labels_unpack(const gint64 *words, size_t width, Value *labels);

static inline void label_set_get(const LabelSet *set, guint32 number, Value *labels)
{
    labels_unpack(key_set_key(&set->keys, number), set->width, labels);
}
