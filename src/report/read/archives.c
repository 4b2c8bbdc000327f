#include "report/read/archives.h"

#include "base/cache/cache.h"
#include "report/read/database.h"

enum {
    /* A report below this part of the memory limit is read again in a moment. */
    LEAST_PART_OF_MEMORY = 16,
};

gboolean report_has_archives(const Report *report)
{
    const Database *database = report_database(report);
    return database->size >= memory_limit() / LEAST_PART_OF_MEMORY && database->log_fd < 0;
}

static char *source_of(const Report *report)
{
    return report_has_archives(report) ? database_current_path(report_database(report)) : NULL;
}

Archive *report_archive_open(Report *report, const char *kind)
{
    g_autofree char *source = source_of(report);
    return source ? archive_open(kind, source) : NULL;
}

Archive *report_archive_create(Report *report, const char *kind, ArchiveTransfer transfer,
                               void *data)
{
    g_autofree char *source = report_check(report, NULL) ? source_of(report) : NULL;
    return source ? archive_create(kind, source, transfer, data) : NULL;
}

Array *report_lasting_array(const Report *report, size_t element_size)
{
    Array *array = array_new(element_size);
    /* Only the cache gains by its lying in a file, so that must not be what fills the disk. */
    guint64 most = MIN(2 * (guint64)report_database(report)->size, memory_limit());
    array->is_lasting = report_has_archives(report) && cache_takes_scratch_files(most);
    return array;
}

void archive_name(Archive *archive, Report *report, const char **name)
{
    archive_text(archive, name);
    if (archive_is_reading(archive) && *name)
        *name = report_intern(report, *name);
}

void archive_names(Archive *archive, Report *report, Array **names)
{
    archive_copy(archive, names, sizeof(const char *));
    foreach(const char *, name, *names) archive_name(archive, report, name);
}
