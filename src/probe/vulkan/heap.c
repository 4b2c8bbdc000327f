#include "probe/vulkan/heap.h"

#include "probe/graphics/text.h"
#include "probe/probe.h"
#include "wire/vulkan.h"

enum {
    SMALLEST_SHIFT = 5,
    LARGEST_SHIFT = 15, /* anything larger is mapped by itself */
    CHUNK_BYTES = 256 << 10,
    FIRST_BUCKET_COUNT = 64,
};

typedef struct FreePiece {
    struct FreePiece *next;
} FreePiece;

typedef struct {
    Lock lock;
    FreePiece *free_pieces[LARGEST_SHIFT + 1];
    char *chunk;
    size_t chunk_left;
} Heap;

static Heap heap;

static int size_shift(size_t size)
{
    return size <= 1 << SMALLEST_SHIFT ? SMALLEST_SHIFT : 64 - __builtin_clzll(size - 1);
}

void *heap_allocate(size_t size)
{
    int shift = size_shift(size);
    if (shift > LARGEST_SHIFT)
        return weft_map_memory(size);
    size = (size_t)1 << shift;

    HOLD(&heap.lock);
    FreePiece *piece = heap.free_pieces[shift];
    if (piece) {
        heap.free_pieces[shift] = piece->next;
        for (size_t i = 0; i < size / sizeof *piece; i++)
            piece[i].next = NULL;
        return piece;
    }
    if (heap.chunk_left < size) {
        heap.chunk = weft_map_memory(CHUNK_BYTES);
        heap.chunk_left = heap.chunk ? CHUNK_BYTES : 0;
        if (!heap.chunk)
            return NULL;
    }
    heap.chunk_left -= size;
    return heap.chunk + heap.chunk_left;
}

void heap_free(void *memory, size_t size)
{
    int shift = size_shift(size);
    if (memory && shift > LARGEST_SHIFT) {
        weft_unmap_memory(memory, size);
    } else if (memory) {
        HOLD(&heap.lock);
        FreePiece *piece = memory;
        piece->next = heap.free_pieces[shift];
        heap.free_pieces[shift] = piece;
    }
}

void heap_reset_after_fork(void)
{
    heap = (Heap){0};
}

void *vector_grow(Vector *vector, size_t item_size, size_t count)
{
    size_t used = vector->count * item_size, needed = used + count * item_size;
    if (unlikely(needed > vector->capacity || !vector->items)) {
        size_t capacity = (size_t)1 << size_shift(needed);
        void *items = needed < UINT32_MAX ? heap_allocate(capacity) : NULL;
        if (!items)
            return NULL;
        arch_copy(items, vector->items, used);
        heap_free(vector->items, vector->capacity);
        vector->items = items;
        vector->capacity = capacity;
    }
    vector->count += count;
    return (char *)vector->items + used;
}

void vector_clear(Vector *vector)
{
    heap_free(vector->items, vector->capacity);
    *vector = (Vector){0};
}

uint32_t texts_add(Vector *texts, const char *text)
{
    if (!text || !*text)
        return NO_TEXT;
    size_t length = fitting_length(text, SIZE_MAX, VULKAN_MAX_TEXT_BYTES);
    char *copy = VECTOR_GROW(char, texts, length + 1);
    if (!copy)
        return NO_TEXT;
    copy_text(copy, length + 1, text, length);
    return copy - (char *)texts->items;
}

const char *texts_at(const Vector *texts, uint32_t offset)
{
    return offset == NO_TEXT ? "" : VECTOR_AT(const char, texts, offset);
}

static MapEntry **place_of(const HandleMap *map, uint64_t handle)
{
    MapEntry **place = &map->buckets[handle_hash(handle) & (map->bucket_count - 1)];
    while (*place && (*place)->handle != handle)
        place = &(*place)->next;
    return place;
}

static void link_entry(HandleMap *map, MapEntry *entry)
{
    MapEntry **place = place_of(map, entry->handle);
    entry->next = *place;
    *place = entry;
    map->count++;
}

static void widen(HandleMap *map)
{
    size_t bucket_count = 2 * map->bucket_count ?: FIRST_BUCKET_COUNT;
    MapEntry **buckets = heap_allocate(bucket_count * sizeof *buckets);
    if (!buckets)
        return;
    MapEntry *entry = map_take_all(map);
    *map = (HandleMap){buckets, bucket_count};
    for (MapEntry *next; entry; entry = next) {
        next = entry->next;
        link_entry(map, entry);
    }
}

bool map_insert(HandleMap *map, MapEntry *entry)
{
    if (map->count >= map->bucket_count)
        widen(map);
    if (map->buckets)
        link_entry(map, entry);
    return map->buckets != NULL;
}

MapEntry *map_find(const HandleMap *map, uint64_t handle)
{
    return map->count ? *place_of(map, handle) : NULL;
}

MapEntry *map_remove(HandleMap *map, uint64_t handle)
{
    MapEntry *entry = map_find(map, handle);
    if (entry) {
        *place_of(map, handle) = entry->next;
        map->count--;
    }
    return entry;
}

MapEntry *map_take_all(HandleMap *map)
{
    MapEntry *all = NULL;
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (MapEntry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = all;
            all = entry;
        }
    }
    heap_free(map->buckets, map->bucket_count * sizeof *map->buckets);
    *map = (HandleMap){0};
    return all;
}
