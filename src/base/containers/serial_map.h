/*
 * Records by an owner and an id that mostly counts up. Neighbours share a page and one hash entry,
 * so millions of them take little room, and going through them in order does not jump about.
 */
#pragma once

#include "base/containers/arrays.h"

enum {
    SERIALS_PER_PAGE = 16,
};

/* Every record is zeros until it is written to. */
typedef struct {
    Groups pages;
} SerialMap;

static inline SerialMap serial_map_init(size_t record_size)
{
    return (SerialMap){groups_init(SERIALS_PER_PAGE * record_size, NULL)};
}

static inline void serial_map_clear(SerialMap *map)
{
    groups_clear(&map->pages);
}

static inline void *record_in_page(const SerialMap *map, char *page, guint64 id)
{
    size_t size = map->pages.records->element_size / SERIALS_PER_PAGE;
    return page ? page + id % SERIALS_PER_PAGE * size : NULL;
}

/* The pointer is valid until the next call. */
static inline void *serial_map_get(SerialMap *map, gint64 owner, guint64 id)
{
    return record_in_page(map, groups_get(&map->pages, KEY_OF(owner, id / SERIALS_PER_PAGE)), id);
}

/* The same, but it may give NULL in place of zeros. */
static inline void *serial_map_find(const SerialMap *map, gint64 owner, guint64 id)
{
    return record_in_page(map, groups_find(&map->pages, KEY_OF(owner, id / SERIALS_PER_PAGE)), id);
}
