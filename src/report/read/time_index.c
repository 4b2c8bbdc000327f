#include "report/read/time_index.h"

#include "report/read/archives.h"
#include "report/read/database.h"

enum {
    LEAST_ZONE_BYTES = 64 << 10,
    /* Going through this many takes a few microseconds, and a zone is still a tiny share. */
    MOST_ZONES = 1 << 14,
    /* A smaller table is read in the time that it takes to find an archive. */
    LEAST_ZONES_ARCHIVED = 4,
    LEAST_LEAVES_REMEMBERED = 1024,
};

typedef struct {
    TimeIndex index; /* zeros if the cache was asked in vain */
    Archive *archive;
} Entry;

typedef struct {
    GMutex lock;
    GHashTable *entries; /* by key */
    GHashTable *leaves;  /* by root page */
} Indexes;

static void entry_free(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->index.leaves, array_unref);
    g_clear_pointer(&entry->index.zones, array_unref);
    archive_close(entry->archive);
    g_free(entry);
}

static void *indexes_new(Report *report G_GNUC_UNUSED)
{
    Indexes *indexes = g_new(Indexes, 1);
    g_mutex_init(&indexes->lock);
    indexes->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
    indexes->leaves = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)array_unref);
    return indexes;
}

static void indexes_free(void *data)
{
    Indexes *indexes = data;
    g_hash_table_unref(indexes->entries);
    g_hash_table_unref(indexes->leaves);
    g_mutex_clear(&indexes->lock);
    g_free(indexes);
}

static Indexes *indexes_of(Report *report)
{
    static const ReportCache cache = {indexes_new, indexes_free};
    return (Indexes *)report_cached(report, &cache);
}

size_t leaves_per_zone(const PageFile *file, size_t leaf_count)
{
    return MAX(LEAST_ZONE_BYTES / file->page_size, leaf_count / MOST_ZONES + 1);
}

Array *report_leaves(Report *report, guint32 root, PageFault *fault)
{
    Indexes *indexes = indexes_of(report);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&indexes->lock);
    (void)locker;
    Array *leaves = g_hash_table_lookup(indexes->leaves, GUINT_TO_POINTER(root));
    if (leaves)
        return array_ref(leaves);
    leaves = pages_list_leaves(&report_database(report)->pages, root, fault);
    if (leaves->len >= LEAST_LEAVES_REMEMBERED)
        g_hash_table_insert(indexes->leaves, GUINT_TO_POINTER(root), array_ref(leaves));
    return leaves;
}

static void transfer(Archive *archive, void *data)
{
    TimeIndex *index = data;
    archive_value(archive, &index->whole);
    archive_array(archive, &index->zones, sizeof(TimeBounds));
    archive_array(archive, &index->leaves, sizeof(guint32));
}

const TimeIndex *time_index_find(Report *report, const char *key)
{
    Indexes *indexes = indexes_of(report);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&indexes->lock);
    (void)locker;
    Entry *entry = g_hash_table_lookup(indexes->entries, key);
    if (!entry) {
        entry = g_new0(Entry, 1);
        g_hash_table_insert(indexes->entries, g_strdup(key), entry);
        entry->archive = report_archive_open(report, key);
        if (entry->archive)
            transfer(entry->archive, &entry->index);
    }
    return entry->index.zones ? &entry->index : NULL;
}

void time_index_add(Report *report, const char *key, Array *leaves, Array *zones)
{
    TimeIndex index = {leaves, zones, NO_BOUNDS};
    foreach(const TimeBounds, zone, zones) bounds_add(&index.whole, *zone);

    Indexes *indexes = indexes_of(report);
    g_mutex_lock(&indexes->lock);
    Entry *entry = g_hash_table_lookup(indexes->entries, key);
    gboolean is_first = !entry->index.zones;
    if (is_first)
        entry->index = (TimeIndex){array_ref(leaves), array_ref(zones), index.whole};
    g_mutex_unlock(&indexes->lock);
    if (is_first && zones->len >= LEAST_ZONES_ARCHIVED)
        archive_close(report_archive_create(report, key, transfer, &index));
}
