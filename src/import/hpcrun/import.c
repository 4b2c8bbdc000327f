/* hpcrun-flat files go into the report whole, so that they can be written again byte for byte. */
#include <sys/stat.h>

#include "base/error.h"
#include "base/progress.h"
#include "import/hpcrun/resolver.h"
#include "model/profiles/hpcrun_layout.h"

enum {
    MAX_FILE_BYTES = 256 << 20,
};

typedef struct {
    Import *import;
    Resolver *resolver;
    gint64 module_count, event_count;
} Importer;

static void write_event(Importer *importer, const FlatEvent *event)
{
    ReportWriter *writer = importer->import->writer;
    Value id = value_int(++importer->event_count);
    REPORT_ADD(writer, WEFT_FLAT_EVENTS, id, value_int(importer->module_count),
               value_text(event->name), value_text(event->description),
               value_int((gint64)event->period));
    for (guint i = 0; i < event->buckets->len; i++) {
        const FlatBucket *bucket = &array_index(event->buckets, FlatBucket, i);
        REPORT_ADD(writer, WEFT_FLAT_BUCKETS, id, value_int((gint64)bucket->offset),
                   value_int(bucket->samples), value_int(bucket->stack));
    }
}

static void write_profile(Importer *importer, gint64 id, const char *path,
                          const FlatProfile *profile)
{
    ReportWriter *writer = importer->import->writer;
    g_autofree char *name = g_filename_display_basename(path);
    REPORT_ADD(writer, WEFT_FLAT_PROFILES, value_int(id), value_text(name),
               value_text(profile->magic), value_text(profile->trailer));
    for (guint i = 0; i < profile->modules->len; i++) {
        const FlatModule *module = &array_index(profile->modules, FlatModule, i);
        REPORT_ADD(writer, WEFT_FLAT_MODULES, value_int(++importer->module_count), value_int(id),
                   value_text(module->path), value_int((gint64)module->load_address));
        for (guint event = 0; event < module->events->len; event++)
            write_event(importer, &array_index(module->events, FlatEvent, event));
    }
}

static FlatProfile *read_profile(Source *source, GStringChunk *texts, GError **error)
{
    FlatProfile *profile = NULL;
    if (flat_check_header(source_head(source), error)) {
        g_autoptr(GBytes) bytes = source_read_all(source, MAX_FILE_BYTES, error);
        if (!bytes)
            return NULL;
        profile = flat_decode(cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)),
                              texts, error);
    }
    if (!profile)
        g_prefix_error(error, "%s: ", source->name);
    return profile;
}

static gboolean import_file(Importer *importer, size_t index, GError **error)
{
    Import *import = importer->import;
    g_autoptr(Source) source = import_open(import, index, error);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 12);
    g_autoptr(FlatProfile) profile = source ? read_profile(source, texts, error) : NULL;
    if (!profile)
        return FALSE;
    if (profile->trailer)
        import_note(import, SEVERITY_INFO,
                    "%s has bytes after its last module; they are kept, and mean nothing",
                    source->name);
    struct stat status;
    resolver_run(importer->resolver, profile,
                 source->size && stat(source->name, &status) == 0 ? status.st_mtime : 0);
    write_profile(importer, (gint64)index + 1, source->name, profile);
    return TRUE;
}

static gboolean read_all(Import *import, GError **error)
{
    g_autoptr(Resolver) resolver = resolver_new(import, error);
    if (!resolver)
        return FALSE;
    Importer importer = {import, resolver};
    g_autoptr(Progress) progress = progress_new("Importing");
    for (size_t i = 0; i < import->input_count; i++) {
        if (!import_file(&importer, i, error))
            return FALSE;
        progress_update(progress, i + 1, import->input_count);
    }
    resolver_finish(resolver);
    return TRUE;
}

const ImportFormat hpcrun_flat_import = {
    .name = "hpcrun-flat",
    .description = "an hpcrun-flat profile",
    .takes = IMPORT_TAKES_SYMBOLS | IMPORT_TAKES_REMAPS,
    .recognises = flat_recognises,
    .read = read_all,
};
