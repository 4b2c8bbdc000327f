/*
 * The user's cache folder, for what is costly to derive from a file. An entry is its content, and a
 * record of that content's checksum and of the files that it was made from. It is used only if all
 * of those still match, so no state of the folder can change an answer.
 */
#pragma once

#include "base/containers/array.h"

typedef enum {
    CACHE_MADE,
    CACHE_CANNOT_MAKE,
    CACHE_CANNOT_WRITE, /* it is then tried again outside the cache */
} CacheOutcome;

/* Fills the empty file at `path`, and adds to `inputs` the path of each other file that it tried.
 */
typedef CacheOutcome (*CacheMaker)(const char *path, GPtrArray *inputs, void *data, GError **error);

/*
 * A descriptor of what `make` derives from `source`, now or earlier; or -1. Without a usable cache
 * it is a scratch file. `kind` tells apart what is derived from one source. Any thread may call it.
 */
int cache_open(const char *kind, const char *source, CacheMaker make, void *data, GError **error);
/*
 * The same in two steps, for what is of no use outside the cache. Each gives a descriptor or -1.
 * `annexes` are the descriptors of further files of the entry. Adding gives those scratch files a
 * name in the cache, without a copy. They have no checksum, so they last until the next boot.
 */
int cache_find(const char *kind, const char *source, Array *annexes);
int cache_add(const char *kind, const char *source, guint64 size, CacheMaker make, void *data,
              const Array *annexes);
/* Whether scratch files can be annexes, and the disk can spare `size` bytes for them. */
gboolean cache_takes_scratch_files(guint64 size);
/* For a maker that has used that entry. If it was not kept, what the maker makes is not either. */
void cache_add_inputs_of(const char *kind, const char *source, GPtrArray *inputs);

char *cache_folder(void);
/* The kernel's symbols last only until the next boot, so they lie apart. It may be NULL. */
char *cache_of_kernel_symbols(void);
/* In bytes. */
guint64 cache_limit(void);

typedef struct {
    char *name; /* of its content, in the folder */
    char *source;
    guint64 size;
    gint64 last_used; /* in nanoseconds since 1970 */
} CacheItem;

/* Removes what is stale or over `limit` bytes, and lists the rest, the most recently used first. */
Array *cache_trim(guint64 limit, GError **error);
