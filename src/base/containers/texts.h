/* Lasting copies of texts, in bulk memory. */
#pragma once

#include "base/containers/key_set.h"

enum {
    TEXT_STORE_CHUNKS = 160,
};

/* All zeros is an empty one. */
typedef struct {
    char *chunks[TEXT_STORE_CHUNKS]; /* each larger than the last, and made when first needed */
    guint current;
    size_t used; /* of that chunk */
} TextStore;

void text_store_clear(TextStore *store);
/* Forgets the texts, but keeps their memory for the next. */
void text_store_reset(TextStore *store);
/* `text` need not end after `length` bytes. The copy does. */
const char *text_store_add(TextStore *store, const char *text, size_t length);

/* A store in which equal texts have one copy. All zeros is an empty one. */
typedef struct {
    TextStore store;
    const char **texts; /* by number */
    guint32 count;
    KeySlot *slots;
    size_t slot_count; /* a power of two */
} TextSet;

void text_set_clear(TextSet *set);
const char *text_set_add(TextSet *set, const char *text);

/* Whoever can know the seed can make texts collide. */
guint64 hash_of_text(const char *text, size_t length, guint64 seed);
