#include "base/containers/texts.h"

enum {
    FIRST_CHUNK_BYTES = 4096,
    CHUNKS_PER_DOUBLING = 4,
};

static size_t chunk_size(guint chunk)
{
    return (size_t)FIRST_CHUNK_BYTES << chunk / CHUNKS_PER_DOUBLING;
}

void text_store_clear(TextStore *store)
{
    for (guint i = 0; i < TEXT_STORE_CHUNKS; i++)
        bulk_free(store->chunks[i]);
    *store = (TextStore){0};
}

void text_store_reset(TextStore *store)
{
    store->current = store->used = 0;
}

const char *text_store_add(TextStore *store, const char *text, size_t length)
{
    for (; length >= chunk_size(store->current) - store->used; store->used = 0)
        store->current++;
    char **chunk = &store->chunks[store->current];
    *chunk = *chunk ?: bulk_new(char, chunk_size(store->current));
    char *copy = memcpy(*chunk + store->used, text, length);
    copy[length] = '\0';
    store->used += length + 1;
    return copy;
}

static inline guint64 mix(guint64 word)
{
    unsigned __int128 product = (unsigned __int128)word * 0x9e3779b97f4a7c15;
    return (guint64)product ^ (guint64)(product >> 64);
}

guint64 hash_of_text(const char *text, size_t length, guint64 seed)
{
    guint64 hash = mix(seed ^ length), word;
    for (; length >= sizeof word; length -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; length; length--)
        word = word << 8 | (guint8)text[length - 1];
    return mix(mix(hash ^ word));
}

void text_set_clear(TextSet *set)
{
    text_store_clear(&set->store);
    bulk_free(set->texts);
    bulk_free(set->slots);
    *set = (TextSet){0};
}

static void grow(TextSet *set)
{
    bulk_autofree KeySlot *old = set->slots;
    size_t old_count = set->slot_count, count = MAX(2 * old_count, 256);
    set->slots = bulk_new0(KeySlot, count);
    set->slot_count = count;
    set->texts = bulk_renew(const char *, set->texts, count / 2);
    for (size_t i = 0; i < old_count; i++) {
        if (!old[i].number)
            continue;
        size_t at = old[i].hash & (count - 1);
        while (set->slots[at].number)
            at = (at + 1) & (count - 1);
        set->slots[at] = old[i];
    }
}

const char *text_set_add(TextSet *set, const char *text)
{
    if (set->count >= set->slot_count / 2)
        grow(set);
    size_t length = strlen(text);
    guint32 hash = (guint32)hash_of_text(text, length, key_set_seed);
    for (size_t at = hash;; at++) {
        KeySlot *slot = &set->slots[at & (set->slot_count - 1)];
        if (!slot->number) {
            *slot = (KeySlot){hash, ++set->count};
            return set->texts[slot->number - 1] = text_store_add(&set->store, text, length);
        }
        if (slot->hash == hash && strcmp(set->texts[slot->number - 1], text) == 0)
            return set->texts[slot->number - 1];
    }
}
