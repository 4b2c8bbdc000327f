/* Memory and containers that never enter the program's allocator. */
#pragma once

#include "probe/vulkan/thread.h"

/* Zeroed, or NULL. */
void *heap_allocate(size_t size);
void heap_free(void *memory, size_t size);
#define HEAP_NEW(Type) ((Type *)heap_allocate(sizeof(Type)))
#define HEAP_FREE(object) heap_free(object, sizeof *(object))

/* In a child of fork, where another thread of the parent may have been halfway through. */
void heap_reset_after_fork(void);

/* A growing array of one type. All zeros is an empty one. */
typedef struct {
    void *items;
    size_t capacity; /* in bytes */
    uint32_t count;
} Vector;

/* Appends items of no particular value, and returns the first, or NULL. All items may move. */
void *vector_grow(Vector *vector, size_t item_size, size_t count);
void vector_clear(Vector *vector);
#define VECTOR_GROW(Type, vector, count) ((Type *)vector_grow(vector, sizeof(Type), count))
#define VECTOR_AT(Type, vector, index) ((Type *)(vector)->items + (index))
#define VECTOR_ADD(Type, vector, ...) \
    ({ \
        Type *added = VECTOR_GROW(Type, vector, 1); \
        if (added) \
            *added = (Type){__VA_ARGS__}; \
        added != NULL; \
    })

#define NO_TEXT UINT32_MAX
/* For a vector of char: where the copy of `text` begins, or NO_TEXT. A long one is cut. */
uint32_t texts_add(Vector *texts, const char *text);
/* "" for NO_TEXT. */
const char *texts_at(const Vector *texts, uint32_t offset);

/* A member of whatever a HandleMap holds. */
typedef struct MapEntry {
    struct MapEntry *next;
    uint64_t handle;
} MapEntry;

/* All zeros is an empty one. */
typedef struct {
    MapEntry **buckets;
    size_t bucket_count;
    size_t count;
} HandleMap;

bool map_insert(HandleMap *map, MapEntry *entry);
MapEntry *map_find(const HandleMap *map, uint64_t handle);
MapEntry *map_remove(HandleMap *map, uint64_t handle);
/* Empties it, and returns all entries as a list. */
MapEntry *map_take_all(HandleMap *map);

static inline size_t handle_hash(uint64_t handle)
{
    return handle * 0x9e3779b97f4a7c15ULL >> 32;
}
