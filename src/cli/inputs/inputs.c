#include "cli/inputs/inputs.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/cache/cache.h"
#include "base/error.h"
#include "base/message.h"
#include "base/permissions.h"
#include "merge/merge.h"
#include "model/lacks/lacks.h"
#include "record/build/snapshot.h"
#include "report/read/lookup.h"

/* Opening a pipe would wait for its writer, and use up its first bytes. */
static Source *open_regular(const char *path)
{
    g_autofree char *name = g_strconcat(g_str_equal(path, "-") ? "./" : "", path, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? source_open(name, NULL) : NULL;
}

const ImportFormat *input_format(const char *path)
{
    g_autoptr(Source) source = open_regular(path);
    return source ? import_format_of(source) : NULL;
}

static gboolean has_suffix(const char *path, const char *suffix)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, suffix);
}

static gboolean is_report(const char *path)
{
    return has_suffix(path, REPORT_SUFFIX) || has_suffix(path, REPORT_SUFFIX ".gz") ||
           has_suffix(path, REPORT_SUFFIX ".zst");
}

static gboolean is_journal(const char *path)
{
    return has_suffix(path, JOURNAL_SUFFIX);
}

/* perf keeps the run before as perf.data.old. */
static gboolean is_importable(const char *path)
{
    return !has_suffix(path, ".old") && input_format(path);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The paths of those that are not hidden, in order. */
static GPtrArray *files_in(const char *folder, GError **error)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    if (!files) {
        set_errno_error(error, "cannot read the folder %s", folder);
        return NULL;
    }
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (*name != '.' && !g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

/* A rank that was killed may leave an empty trace, and is the one that the user is looking for. */
static void warn_of_lookalikes(const GPtrArray *paths, const char *const *chosen)
{
    const char *suffix = strrchr(strrchr(*chosen, '/'), '.');
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (*chosen && g_str_equal(path, *chosen))
            chosen++;
        else if (suffix && g_str_has_suffix(path, suffix) && !input_format(path))
            message("warning: %s is left out: it is empty, unreadable or of no known format", path);
    }
}

/* The files that pass the first of `tests` that any passes. */
static GStrv list_folder(const char *folder, gboolean (*const *tests)(const char *), GError **error)
{
    g_autoptr(GPtrArray) paths = files_in(folder, error);
    if (!paths)
        return NULL;
    for (; *tests; tests++) {
        g_autoptr(GPtrArray) chosen = g_ptr_array_new_null_terminated(0, g_free, TRUE);
        for (guint i = 0; i < paths->len; i++) {
            if ((*tests)(paths->pdata[i]))
                g_ptr_array_add(chosen, g_strdup(paths->pdata[i]));
        }
        if (!chosen->len)
            continue;
        if (*tests == is_importable)
            warn_of_lookalikes(paths, (const char *const *)chosen->pdata);
        return (GStrv)g_ptr_array_free(g_steal_pointer(&chosen), FALSE);
    }
    (void)fail_with(error, "the folder %s holds no reports or traces", folder);
    return NULL;
}

GStrv inputs_in_folder(const char *folder, GError **error)
{
    /* Beside whole runs, one that was cut short would only skew the figures. */
    static gboolean (*const tests[])(const char *) = {is_report, is_journal, is_importable, NULL};
    return list_folder(folder, tests, error);
}

GStrv inputs_expand_folders(GStrv paths, GError **error)
{
    static gboolean (*const tests[])(const char *) = {is_importable, NULL};
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    for (; *paths; paths++) {
        g_auto(GStrv) members = g_file_test(*paths, G_FILE_TEST_IS_DIR)
                                    ? list_folder(*paths, tests, error)
                                    : g_strdupv((char *[]){*paths, NULL});
        if (!members)
            return NULL;
        g_strv_builder_addv(files, (const char **)members);
    }
    return g_strv_builder_end(files);
}

static CacheOutcome merge_job(const char *path, GPtrArray *inputs, void *files, GError **error)
{
    g_autoptr(Array) lacks = lacks_new();
    if (!merge_into(&(MergeRequest){files, ALIGN_BY_MESSAGES, lacks}, path, error))
        return CACHE_CANNOT_WRITE;
    /* A file that was passed over may be a trace that is only now being written. */
    g_autofree char *folder = g_path_get_dirname(*(char **)files);
    GPtrArray *all = files_in(folder, error);
    if (!all)
        return CACHE_CANNOT_MAKE;
    g_ptr_array_extend_and_steal(inputs, all);
    for (char **file = files; *file; file++) {
        if (input_format(*file))
            cache_add_inputs_of(IMPORT_CACHE_KIND, *file, inputs);
    }
    return CACHE_MADE;
}

static int open_job(const char *folder, GError **error)
{
    g_auto(GStrv) files = inputs_in_folder(folder, error);
    for (char **file = files; file && *file; file++)
        permissions_note_input(*file);
    return files ? cache_open("job", folder, merge_job, files, error) : -1;
}

static CacheOutcome unpack(const char *path, GPtrArray *inputs G_GNUC_UNUSED, void *packed,
                           GError **error)
{
    g_autoptr(Source) source = source_open(packed, error);
    if (!source)
        return CACHE_CANNOT_MAKE;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    gboolean is_copied = fd >= 0 ? source_copy(source, fd, error)
                                 : fail_errno(error, "cannot unpack %s", source->name);
    if (fd >= 0)
        close(fd);
    if (!is_copied)
        return source->failure ? CACHE_CANNOT_MAKE : CACHE_CANNOT_WRITE;
    if (source->is_cut)
        (void)fail_with(error, "%s is truncated: it ends at offset %ju, inside its packed data",
                        source->name, (uintmax_t)source->size);
    return source->is_cut ? CACHE_CANNOT_MAKE : CACHE_MADE;
}

static int open_other(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return open_job(path, error);
    g_autoptr(Source) source = open_regular(path);
    if (source && source_starts_with(source, "SQLite format 3"))
        return source->unpacker ? cache_open("unpacked", path, unpack, source->name, error) : -1;
    return source && import_format_of(source) ? import_through_cache(source->name, error) : -1;
}

void inputs_allow_conversion(void)
{
    report_convert_with((Converters){snapshot_open, open_other});
}
