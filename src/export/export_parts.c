#include "export/export_parts.h"

#include "base/error.h"
#include "base/output_file.h"

static void clear_part(gpointer data)
{
    ExportPart *part = data;
    g_free(part->suffix);
    g_free(part->name);
    g_bytes_unref(part->bytes);
}

static gboolean write_bytes(const ExportRequest *request, Sink *sink, GError **error G_GNUC_UNUSED)
{
    gsize size;
    const void *bytes = g_bytes_get_data(request->part->bytes, &size);
    sink_bytes(sink, bytes, size);
    return TRUE;
}

/* A name comes from the report, so it may neither leave the folder nor hide in it. */
static char *path_in_folder(const char *folder, const ExportPart *part, GHashTable *taken)
{
    g_autofree char *name = g_strdelimit(g_strdup(*part->name ? part->name : "_"), "/", '_');
    if (*name == '.')
        *name = '_';
    char *path = g_build_filename(folder, name, NULL);
    while (g_hash_table_contains(taken, path)) {
        g_autofree char *repeated = path;
        path = g_strconcat(repeated, ".", part->suffix, NULL);
    }
    g_hash_table_add(taken, path);
    return path;
}

static GPtrArray *name_parts(const Array *parts, const char *path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    gboolean is_folder = g_str_has_suffix(path, "/") || g_file_test(path, G_FILE_TEST_IS_DIR);
    int stem = (int)strlen(path) - (g_str_has_suffix(path, ".gz") ? 3 : 0);
    for (guint i = 0; i < parts->len; i++) {
        const ExportPart *part = &array_index(parts, ExportPart, i);
        g_ptr_array_add(paths, is_folder         ? path_in_folder(path, part, taken)
                               : parts->len == 1 ? g_strdup(path)
                                                 : g_strdup_printf("%.*s.%s%s", stem, path,
                                                                   part->suffix, path + stem));
    }
    return paths;
}

static gboolean may_write_all(const GPtrArray *paths, gboolean overwrite, GError **error)
{
    for (guint i = 0; paths->len > 1 && i < paths->len; i++) {
        g_autoptr(OutputFile) trial = output_file_new(paths->pdata[i], overwrite, error);
        if (!trial)
            return FALSE;
    }
    return TRUE;
}

gboolean export_parts(const ExportFormat *format, const ExportRequest *request, const char *path,
                      gboolean overwrite, GError **error)
{
    g_autoptr(Array) parts = array_new(sizeof(ExportPart));
    array_set_clear_func(parts, clear_part);
    if (!format->make_parts(request, parts, error) || !report_check(request->report, error))
        return FALSE;
    if (parts->len > 1 && strcmp(path, "-") == 0)
        return fail_usage(error,
                          "this makes %u files, so it cannot go to standard output; give -o "
                          "a name or a folder",
                          parts->len);
    if (g_str_has_suffix(path, "/"))
        g_mkdir_with_parents(path, 0777);
    g_autoptr(GPtrArray) paths = name_parts(parts, path);
    if (!may_write_all(paths, overwrite, error))
        return FALSE;

    const ExportFormat plain = {format->name, .is_binary = format->is_binary, .write = write_bytes};
    ExportRequest one = *request;
    for (guint i = 0; i < parts->len; i++) {
        one.part = &array_index(parts, ExportPart, i);
        if (!export_report(&plain, &one, paths->pdata[i], overwrite, error))
            return FALSE;
    }
    return TRUE;
}
