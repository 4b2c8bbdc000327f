/*
 * Memory for whatever grows with the size of a report. Once the limit is near, a large block lies
 * in a mapped scratch file, which the kernel writes out and reads back as it needs the room. Code
 * that uses such a block need not know, but it should go through it in order.
 *
 * Nothing here fails: if the disk is full, the process ends with a message.
 */
#pragma once

#include <glib.h>

/* In bytes, for the whole process. It is WEFT_MEMORY_MB, or 1 GB, or what a lower cap allows. */
size_t memory_limit(void);
void memory_set_limit(size_t bytes);

/* As realloc. A size of 0 gives a block too. */
void *bulk_resize(void *block, size_t size);
/* For a block that will go to the cache. It is in a file sooner, since that need not be copied. */
void *bulk_resize_lasting(void *block, size_t size);
void *bulk_zeros(size_t size);
void bulk_free(void *block);

#define bulk_new(Type, count) ((Type *)bulk_resize(NULL, sizeof(Type) * (size_t)(count)))
#define bulk_new0(Type, count) ((Type *)bulk_zeros(sizeof(Type) * (size_t)(count)))
#define bulk_renew(Type, block, count) ((Type *)bulk_resize(block, sizeof(Type) * (size_t)(count)))

static inline void bulk_free_at(void *place)
{
    bulk_free(*(void **)place);
}
#define bulk_autofree __attribute__((cleanup(bulk_free_at)))

/* The capacity to grow to. A large block grows without a copy, so it takes smaller steps. */
size_t bulk_grown_count(size_t needed, size_t element_size);
/* Whether it lies in a file, where going to and fro is slow. */
gboolean bulk_is_spilled(const void *block);
/*
 * A hint that the BULK_STRETCH bytes around `place`, in any memory, will be changed. Where a file
 * has been read, each page would otherwise take a slow fault of its own when it is written to.
 */
#define BULK_STRETCH ((size_t)2 << 20)
void bulk_will_change(const void *place);

/* For a loop that changes a long run in order, up or down. `stretch` begins as 0. */
static inline void bulk_changing(const void *place, guintptr *stretch)
{
    if (G_UNLIKELY((guintptr)place / BULK_STRETCH != *stretch)) {
        *stretch = (guintptr)place / BULK_STRETCH;
        bulk_will_change(place);
    }
}

/* The open file in which it lies, from BULK_FILE_OFFSET on; or -1. */
int bulk_file(const void *block);
#define BULK_FILE_OFFSET 32

/* A file's first bytes for reading, of which only a part is resident at a time. NULL on failure. */
const void *bulk_map(int fd, size_t size);
void bulk_unmap(const void *start);
