#include "model/stacks/source_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/source_text.h"
#include "report/read/scan.h"

static GPtrArray *given_folders; /* without links, each ending in a slash */

typedef struct {
    const char *path;
    /* Whether each digest's file was newer than the code. A merged report may hold several. */
    GHashTable *digests;
    gboolean met_other_text;
    SourceFile found;
} Search;

gboolean source_files_search_in(const char *const *folders, GError **error)
{
    g_clear_pointer(&given_folders, g_ptr_array_unref);
    given_folders = g_ptr_array_new_with_free_func(g_free);
    for (; folders && *folders; folders++) {
        g_autofree char *real = realpath(*folders, NULL);
        if (!real || !g_file_test(real, G_FILE_TEST_IS_DIR))
            return fail_usage(error, "--source-dir %s is not a folder", *folders);
        g_ptr_array_add(given_folders, g_build_filename(real, "/", NULL));
    }
    return TRUE;
}

static void accept(Search *search, char *text, gboolean is_newer_than_code)
{
    search->found.text = text;
    if (is_newer_than_code)
        search->found.note =
            g_strdup("It was saved after the program was built, so lines may have moved.");
}

static void read_facts(Search *search, Report *report)
{
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_SOURCE_FILES", "file, sha256, isNewerThanCode, text");
    for (const ScanValue *row; !search->found.text && (row = scan_next(scan));) {
        if (g_strcmp0(report_string(report, row[0].integer), search->path) != 0)
            continue;
        if (row[3].text)
            accept(search, g_strdup(row[3].text), row[2].integer != 0);
        else if (row[1].text)
            g_hash_table_insert(search->digests, g_strdup(row[1].text),
                                GINT_TO_POINTER(row[2].integer != 0));
    }
}

static void try_by_digest(Search *search, const char *place)
{
    g_autoptr(SourceText) text = source_text_read(place, NULL);
    gpointer is_newer;
    if (text && g_hash_table_lookup_extended(search->digests, text->sha256, NULL, &is_newer))
        accept(search, g_steal_pointer(&text->bytes), is_newer != NULL);
    else if (text)
        search->met_other_text = TRUE;
}

/* Keys and settings live in hidden files, and source does not. */
static void try_on_trust(Search *search, const char *folder, const char *place)
{
    g_autofree char *real = realpath(place, NULL);
    if (!real || !g_str_has_prefix(real, folder) || strstr(real + strlen(folder) - 1, "/."))
        return;
    g_autoptr(SourceText) text = source_text_read(real, NULL);
    if (!text)
        return;
    search->found.text = g_steal_pointer(&text->bytes);
    search->found.note = g_strdup_printf(
        "This is %s; the report has no digest to tell whether the program was built from it.",
        real);
}

/* Tries each tail of the path below `folder`, the longest first. */
static void search_folder(Search *search, const char *folder)
{
    for (const char *tail = search->path; tail && !search->found.text;) {
        tail += strspn(tail, "/");
        const char *rest = strchr(tail, '/');
        g_autofree char *place = g_build_filename(folder, tail, NULL);
        if (g_hash_table_size(search->digests))
            try_by_digest(search, place);
        else if (rest || tail == search->path) /* a bare name is too often another file's */
            try_on_trust(search, folder, place);
        tail = rest;
    }
}

static char *explain_absence(const Search *search)
{
    if (!g_hash_table_size(search->digests))
        return g_strdup("It could not be read when the report was made; "
                        "--source-dir names a folder that holds it.");
    return g_strdup(search->met_other_text
                        ? "It has changed since the report was made; "
                          "--source-dir names a folder that holds it as it was."
                        : "It is not here; --source-dir names a folder that holds it.");
}

SourceFile source_file_find(Report *report, const char *path)
{
    g_autoptr(GHashTable) digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {path, digests};
    if (strlen(path) < PATH_MAX)
        read_facts(&search, report);
    if (g_hash_table_size(digests)) {
        if (!search.found.text)
            try_by_digest(&search, path);
        /* A report often travels with its project. */
        g_autofree char *beside = g_path_get_dirname(report_path(report));
        search_folder(&search, beside);
        search_folder(&search, ".");
    }
    for (guint i = 0; strlen(path) < PATH_MAX && given_folders && i < given_folders->len; i++)
        search_folder(&search, given_folders->pdata[i]);
    if (!search.found.text)
        search.found.note = explain_absence(&search);
    return search.found;
}

void source_file_clear(SourceFile *file)
{
    g_clear_pointer(&file->text, g_free);
    g_clear_pointer(&file->note, g_free);
}
