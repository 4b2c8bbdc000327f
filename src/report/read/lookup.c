#include "report/read/lookup.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/message.h"
#include "base/permissions.h"
#include "report/read/database.h"

static Converters converters;

void report_convert_with(Converters chosen)
{
    converters = chosen;
}

static gboolean exists(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

gboolean names_a_capture(const char *path)
{
    return g_str_has_suffix(path, ".nsys-rep") || g_str_has_suffix(path, ".qdrep");
}

char *report_stem(const char *name)
{
    gboolean has_suffix = g_str_has_suffix(name, REPORT_SUFFIX) ||
                          g_str_has_suffix(name, JOURNAL_SUFFIX) || names_a_capture(name);
    return has_suffix ? g_strndup(name, strrchr(name, '.') - name) : g_strdup(name);
}

char *journal_path_of(const char *stem)
{
    const char *folder = g_getenv("WEFT_JOURNAL_DIR");
    g_autofree char *beside = g_strconcat(stem, JOURNAL_SUFFIX, NULL);
    g_autofree char *name = g_path_get_basename(beside);
    return folder && *folder ? g_build_filename(folder, name, NULL) : g_steal_pointer(&beside);
}

char *journal_find(const char *stem)
{
    g_autofree char *beside = g_strconcat(stem, JOURNAL_SUFFIX, NULL);
    g_autofree char *usual = journal_path_of(stem);
    return exists(usual)    ? g_steal_pointer(&usual)
           : exists(beside) ? g_steal_pointer(&beside)
                            : NULL;
}

/*
 * The journal of a run that was to replace `report`, or NULL. One in WEFT_JOURNAL_DIR does not
 * count, since it may belong to a report of the same name in another folder.
 */
static char *later_journal(const char *report)
{
    g_autofree char *stem = report_stem(report);
    g_autofree char *journal = g_strconcat(stem, JOURNAL_SUFFIX, NULL);
    struct stat old, new;
    gboolean is_later = stat(journal, &new) == 0 && stat(report, &old) == 0 &&
                        (new.st_mtime == old.st_mtime ? new.st_mtim.tv_nsec > old.st_mtim.tv_nsec
                                                      : new.st_mtime > old.st_mtime);
    return is_later ? g_steal_pointer(&journal) : NULL;
}

/* Scripts name a report X.nsys-rep, and people name it X, as they did to `profile -o`. */
char *report_find_file(const char *name)
{
    gboolean is_capture = names_a_capture(name);
    if (!is_capture && exists(name))
        return g_strdup(name);
    g_autofree char *stem = report_stem(name);
    /* First, since a recording that ends meanwhile has its report before it loses its journal. */
    g_autofree char *journal = journal_find(stem);
    g_autofree char *report = g_strconcat(is_capture ? stem : name, REPORT_SUFFIX, NULL);
    if (exists(report))
        return later_journal(report) ?: g_steal_pointer(&report);
    return g_steal_pointer(&journal) ?: g_strdup(name);
}

/* The shell passes r.*.sqlite on as it is if a job was killed before it had any reports. */
static gboolean check_pattern(const char *name, GError **error)
{
    if (!strchr(name, '*') || exists(name))
        return TRUE;
    g_autofree char *stem = report_stem(name);
    g_autofree char *pattern = journal_path_of(stem);
    glob_t found;
    gboolean has_journals = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return !has_journals ||
           fail_with(error, "no report matches %s, but the runs left journals: give %s instead",
                     name, pattern);
}

static Database *open_file(const char *path, GError **error)
{
    g_autoptr(GError) failure = NULL;
    int fd = converters.open_other ? converters.open_other(path, &failure) : -1;
    if (!failure)
        return fd < 0 ? database_open(path, error) : database_open_descriptor(path, fd, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

Database *database_open_named(const char *name, GError **error)
{
    if (!check_pattern(name, error))
        return NULL;
    g_autofree char *path = report_find_file(name);
    permissions_note_input(path);
    if (!converters.open_journal || !g_str_has_suffix(path, JOURNAL_SUFFIX)) {
        g_autofree char *later = g_str_has_suffix(path, REPORT_SUFFIX) ? later_journal(path) : NULL;
        if (later)
            message("%s holds a later run than %s", later, path);
        return open_file(path, error);
    }
    int fd = converters.open_journal(path, error);
    if (fd >= 0)
        return database_open_descriptor(path, fd, error);
    /* The recording has just ended. */
    g_autofree char *stem = report_stem(name);
    g_autofree char *report = g_strconcat(stem, REPORT_SUFFIX, NULL);
    if (exists(path) || !exists(report))
        return NULL;
    g_clear_error(error);
    return database_open_named(report, error);
}
