#include "base/cache/archive.h"

#include <stdio.h>
#include <unistd.h>

#include "base/cache/cache.h"

enum {
    ALIGNMENT = 32,
};

/* With neither `start` nor `file`, it is only being measured. */
struct Archive {
    const char *start;
    size_t size, position;
    FILE *file;
    Array *annexes; /* their descriptors while it is written, and then their mappings */
    guint annexes_read;
};

static const char *map_and_close(int fd, size_t *size)
{
    *size = lseek(fd, 0, SEEK_END);
    const char *start = bulk_map(fd, *size);
    close(fd);
    return start;
}

Archive *archive_open(const char *kind, const char *source)
{
    g_autoptr(Array) annexes = array_new(sizeof(int));
    int fd = cache_find(kind, source, annexes);
    g_autoptr(Archive) archive = g_new0(Archive, 1);
    archive->annexes = array_new(sizeof(const char *));
    foreach(const int, annex, annexes)
    {
        const char *start = map_and_close(*annex, &archive->size);
        array_append(archive->annexes, &start, start != NULL);
    }
    archive->start = fd < 0 ? NULL : map_and_close(fd, &archive->size);
    return archive->start && archive->annexes->len == annexes->len ? g_steal_pointer(&archive)
                                                                   : NULL;
}

typedef struct {
    ArchiveTransfer transfer;
    void *data;
} Content;

static CacheOutcome write_entry(const char *path, GPtrArray *inputs G_GNUC_UNUSED, void *data,
                                GError **error G_GNUC_UNUSED)
{
    const Content *content = data;
    Archive archive = {.file = fopen(path, "r+e")};
    if (!archive.file)
        return CACHE_CANNOT_WRITE;
    content->transfer(&archive, content->data);
    gboolean has_failed = ferror(archive.file);
    return fclose(archive.file) != 0 || has_failed ? CACHE_CANNOT_WRITE : CACHE_MADE;
}

Archive *archive_create(const char *kind, const char *source, ArchiveTransfer transfer, void *data)
{
    g_autoptr(Array) annexes = array_new(sizeof(int));
    Archive measured = {.annexes = annexes};
    transfer(&measured, data);
    int fd = cache_add(kind, source, measured.position, write_entry, &(Content){transfer, data},
                       annexes);
    if (fd < 0)
        return NULL;
    close(fd);
    return archive_open(kind, source);
}

void archive_close(Archive *archive)
{
    if (!archive)
        return;
    if (archive->start)
        bulk_unmap(archive->start);
    foreach(const char *, annex, archive->annexes) bulk_unmap(*annex);
    array_unref(archive->annexes);
    g_free(archive);
}

gboolean archive_is_reading(const Archive *archive)
{
    return archive->start != NULL;
}

void archive_block(Archive *archive, const void **block, size_t size)
{
    size_t padding = -size % ALIGNMENT;
    if (archive->start) {
        g_assert(size + padding <= archive->size - archive->position);
        *block = archive->start + archive->position;
    } else if (archive->file && size) {
        fwrite(*block, 1, size, archive->file);
        fwrite((const char[ALIGNMENT]){0}, 1, padding, archive->file);
    }
    archive->position += size + padding;
}

void archive_bytes(Archive *archive, void *bytes, size_t size)
{
    const void *block = bytes;
    archive_block(archive, &block, size);
    if (archive->start && size)
        memcpy(bytes, block, size);
}

void archive_text(Archive *archive, const char **text)
{
    size_t size = !archive->start && *text ? strlen(*text) + 1 : 0;
    archive_value(archive, &size);
    const void *block = *text;
    archive_block(archive, &block, size);
    if (archive->start)
        *text = size ? block : NULL;
}

void archive_array(Archive *archive, Array **array, size_t element_size)
{
    const Array *given = archive->start ? NULL : *array;
    gint64 count = given ? (gint64)given->len : -1;
    archive_value(archive, &count);
    const void *block = given ? given->data : NULL;
    size_t size = MAX(count, 0) * element_size;
    gboolean is_annex = size && given && given->is_lasting && bulk_file(block) >= 0;
    archive_value(archive, &is_annex);
    if (!is_annex)
        archive_block(archive, &block, size);
    else if (archive->start)
        block =
            array_index(archive->annexes, const char *, archive->annexes_read++) + BULK_FILE_OFFSET;
    else if (!archive->file)
        array_append(archive->annexes, &(int){bulk_file(block)}, 1);
    if (archive->start)
        *array = count < 0 ? NULL : array_borrow(count ? block : NULL, count, element_size);
}

void archive_copy(Archive *archive, Array **array, size_t element_size)
{
    archive_array(archive, array, element_size);
    if (!archive->start || !*array)
        return;
    g_autoptr(Array) borrowed = *array;
    *array = array_copy(borrowed);
}

/* Each run hashes in its own way, so the keys are added anew. */
void archive_key_set(Archive *archive, KeySet *set)
{
    guint32 count = archive->start ? 0 : set->count;
    archive_value(archive, &count);
    if (archive->start)
        *set = (KeySet){0};
    if (!count)
        return;
    const void *bounds = set->bounds, *words = set->words;
    archive_block(archive, &bounds, (count + (size_t)1) * sizeof(size_t));
    const size_t *ends = bounds;
    archive_block(archive, &words, ends[count] * sizeof(gint64));
    for (guint32 i = 0; archive->start && i < count; i++)
        key_set_insert(set, (const gint64 *)words + ends[i], ends[i + 1] - ends[i]);
}

void archive_lists(Archive *archive, Lists *lists, size_t element_size)
{
    if (archive->start)
        *lists = lists_init(element_size);
    archive_key_set(archive, &lists->keys);
    for (guint32 i = 0; i < lists->keys.count; i++)
        archive_array(archive, array_slot(lists->all, i), element_size);
}
