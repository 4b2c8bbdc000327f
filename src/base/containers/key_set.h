/*
 * Numbers distinct keys 0, 1, 2... in the order they are first added. A key is a run of 64-bit
 * words. Grouping and hash joins do this once a row, where GHashTable would allocate and call back.
 */
#pragma once

#include <glib.h>

#include "base/containers/array.h"

#define KEY_ABSENT G_MAXUINT32

typedef struct {
    guint32 hash;
    guint32 number; /* plus one; 0 in a free slot */
} KeySlot;

/* All zeros is an empty set. */
typedef struct {
    guint32 count;
    size_t slot_mask;
    KeySlot *slots;
    size_t *bounds; /* key n is words[bounds[n]] up to words[bounds[n + 1]] */
    gint64 *words;
    size_t word_capacity;
} KeySet;

void key_set_clear(KeySet *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeySet, key_set_clear)

static inline size_t key_set_bytes(const KeySet *set)
{
    return set->slot_mask * (sizeof *set->slots + sizeof *set->bounds / 2) +
           set->word_capacity * sizeof *set->words;
}

/* Forgets the keys, but keeps their memory for the next. */
static inline void key_set_empty(KeySet *set)
{
    if (set->count)
        memset(set->slots, 0, (set->slot_mask + 1) * sizeof *set->slots);
    set->count = 0;
}

/* Random for each run, so that no file can be made to collide. */
extern guint64 key_set_seed;

static inline guint32 key_hash(const gint64 *key, size_t length)
{
    /* The products do not depend on each other, so they are computed side by side. */
    guint64 hash = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned __int128 product =
            (unsigned __int128)((guint64)key[i] ^ key_set_seed * (2 * i + 1)) * 0x9e3779b97f4a7c15;
        hash += (guint64)product ^ (guint64)(product >> 64);
    }
    return hash * 0xd6e8feb86659fd93 >> 32;
}

static inline const gint64 *key_set_key(const KeySet *set, guint32 number)
{
    return set->words + set->bounds[number];
}

/* The key's number, or KEY_ABSENT. */
G_ALWAYS_INLINE static inline guint32 key_set_find(const KeySet *set, const gint64 *key,
                                                   size_t length)
{
    if (!set->count)
        return KEY_ABSENT;
    guint32 hash = key_hash(key, length);
    for (size_t i = hash & set->slot_mask; set->slots[i].number; i = (i + 1) & set->slot_mask) {
        guint32 number = set->slots[i].number - 1;
        if (set->slots[i].hash != hash || set->bounds[number + 1] - set->bounds[number] != length)
            continue;
        const gint64 *known = key_set_key(set, number);
        gint64 difference = 0;
        for (size_t word = 0; word < length; word++)
            difference |= known[word] ^ key[word];
        if (!difference)
            return number;
    }
    return KEY_ABSENT;
}

/* Adds a key that is known to be absent. */
guint32 key_set_insert(KeySet *set, const gint64 *key, size_t length);

/* The key's number. A new key gets the `count` from before the call. */
G_ALWAYS_INLINE static inline guint32 key_set_add(KeySet *set, const gint64 *key, size_t length)
{
    guint32 number = key_set_find(set, key, length);
    return number != KEY_ABSENT ? number : key_set_insert(set, key, length);
}

/* The last two arguments of the above: key_set_add(&set, KEY_OF(process, correlation)). */
#define KEY_OF(...) (const gint64[]){__VA_ARGS__}, G_N_ELEMENTS(((const gint64[]){__VA_ARGS__}))
