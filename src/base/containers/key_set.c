#include "base/containers/key_set.h"

#include <string.h>
#include <sys/auxv.h>

enum {
    MAX_SPARSE_SLOTS = 8192,
};

guint64 key_set_seed;

__attribute__((constructor)) static void choose_seed(void)
{
    memcpy(&key_set_seed, (const void *)getauxval(AT_RANDOM), sizeof key_set_seed);
}

void key_set_clear(KeySet *set)
{
    bulk_free(set->slots);
    bulk_free(set->bounds);
    bulk_free(set->words);
    *set = (KeySet){0};
}

static void place(KeySet *set, KeySlot slot)
{
    size_t i = slot.hash & set->slot_mask;
    while (set->slots[i].number)
        i = (i + 1) & set->slot_mask;
    set->slots[i] = slot;
}

/* A small set is kept sparse: it fits the cache anyway, and a second probe is a missed branch. */
static size_t key_capacity(size_t slot_count)
{
    return slot_count <= MAX_SPARSE_SLOTS ? slot_count / 8 : slot_count / 2;
}

static void grow(KeySet *set)
{
    bulk_autofree KeySlot *old_slots = set->slots;
    size_t old_size = old_slots ? set->slot_mask + 1 : 0;
    size_t size = MAX(old_size * 2, 256);
    set->slots = bulk_new0(KeySlot, size);
    set->slot_mask = size - 1;
    set->bounds = bulk_renew(size_t, set->bounds, key_capacity(size) + 1);
    set->bounds[0] = 0;
    for (size_t i = 0; i < old_size; i++) {
        if (old_slots[i].number)
            place(set, old_slots[i]);
    }
}

guint32 key_set_insert(KeySet *set, const gint64 *key, size_t length)
{
    if (set->count >= key_capacity(set->slot_mask + 1))
        grow(set);
    size_t used = set->bounds[set->count];
    if (used + length >= set->word_capacity) {
        set->word_capacity = 2 * (used + length) + 64;
        set->words = bulk_renew(gint64, set->words, set->word_capacity);
    }
    if (length)
        memcpy(set->words + used, key, length * sizeof *key);
    set->bounds[++set->count] = used + length;
    place(set, (KeySlot){key_hash(key, length), set->count});
    return set->count - 1;
}
