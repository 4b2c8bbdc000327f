#include "import/import.h"

#include <sys/stat.h>

#include "base/cache/cache.h"
#include "base/error.h"
#include "base/output_file.h"
#include "import/path_remap.h"

enum {
    DIAGNOSTIC_CLOCK_OF_TARGET = 1,
    DIAGNOSTIC_FROM_ANALYSIS = 3,
    MAX_BLANK_BYTES = 256,
};

extern const ImportFormat hpcrun_flat_import, perf_data_import, trace_import, pprof_import,
    hexagon_import;

/* Those with a magic number come first. */
static const ImportFormat *const formats[] = {
    &hpcrun_flat_import, &perf_data_import, &trace_import, &pprof_import, &hexagon_import, NULL,
};

const ImportFormat *import_format_of(const Source *source)
{
    for (const ImportFormat *const *format = formats; *format; format++) {
        if ((*format)->recognises(source_head(source)))
            return *format;
    }
    return NULL;
}

/* Such a file has no format to differ in. What it means is for the format to say. */
static gboolean is_blank(const Source *source)
{
    const GByteArray *head = source->head;
    guint at = source_starts_with(source, "\xef\xbb\xbf") ? 3 : 0;
    while (at < head->len && g_ascii_isspace(head->data[at]))
        at++;
    return at == head->len && at <= MAX_BLANK_BYTES;
}

static gboolean refuse_unknown(const Source *source, GError **error)
{
    if (!source->head->len)
        return fail_with(error, "%s is empty: it ends at offset 0, as when a run is killed",
                         source->name);
    if (source_starts_with(source, "SQLite format 3"))
        return fail_with(error, "%s is SQLite, which needs no import; try 'weft stats' on it",
                         source->name);
    if (source_starts_with(source, "\177ELF"))
        return fail_with(error, "%s is a program; give it with --symbols", source->name);
    g_autoptr(GString) known = g_string_new(NULL);
    for (const ImportFormat *const *format = formats; *format; format++)
        g_string_append_printf(known, "%s%s", known->len ? " or " : "", (*format)->description);
    return fail_with(error, "%s is not %s, by what it has at offset 0", source->name, known->str);
}

Source *import_open(Import *import, size_t index, GError **error)
{
    if (index == import->first_index)
        return g_steal_pointer(&import->first);
    g_autoptr(Source) source = source_open(import->request->inputs[index], error);
    if (!source)
        return NULL;
    const ImportFormat *format = is_blank(source) ? import->format : import_format_of(source);
    if (format == import->format)
        return g_steal_pointer(&source);
    if (format)
        (void)fail_with(error, "%s is %s, but %s is %s; import them one kind at a time",
                        source->name, format->description,
                        import->request->inputs[import->first_index], import->format->description);
    else
        refuse_unknown(source, error);
    return NULL;
}

void import_note(Import *import, Severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = g_utf8_make_valid(raw, -1);
    REPORT_ADD(import->writer, DIAGNOSTIC_EVENT, .timestamp = value_int(0),
               .timestampType = value_int(DIAGNOSTIC_CLOCK_OF_TARGET),
               .source = value_int(DIAGNOSTIC_FROM_ANALYSIS), .severity = value_int(severity),
               .text = value_text(text), .globalPid = value_int(GLOBAL_ID_THIS_HOST));
    g_ptr_array_add(import->notes, text);
}

void import_depends_on(Import *import, const char *path)
{
    if (import->dependencies)
        g_ptr_array_add(import->dependencies, g_strdup(path));
}

static char *identity_of(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0
               ? g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
               : g_strconcat("=", path, NULL);
}

gboolean import_check_distinct(const ImportRequest *request, const char *output, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *const *input = request->inputs; *input; input++) {
        if (!g_hash_table_add(seen, identity_of(*input)))
            return fail_usage(error, "%s is given twice", *input);
    }
    return g_hash_table_add(seen, identity_of(output)) ||
           fail_with(error, "%s is an input; give -o another name", output);
}

static gboolean check_flag(const ImportFormat *format, ImportTakes member, gboolean is_given,
                           const char *flag, GError **error)
{
    return !is_given || format->takes & member ||
           fail_usage(error, "%s does not apply to %s", flag, format->description);
}

static void write_facts(const Import *import)
{
    REPORT_ADD(import->writer, META_DATA_CAPTURE, value_text("WEFT_IMPORT_FORMAT"),
               value_text(import->format->name));
    for (const char *const *input = import->request->inputs; *input; input++) {
        g_autofree char *name = g_utf8_make_valid(*input, -1);
        REPORT_ADD(import->writer, META_DATA_CAPTURE, value_text("WEFT_IMPORT_INPUT"),
                   value_text(name));
    }
    REPORT_ADD(import->writer, ANALYSIS_DETAILS, .globalVid = value_int(GLOBAL_ID_THIS_HOST),
               .duration = value_int(import->duration), .startTime = value_int(0),
               .stopTime = value_int(import->duration));
}

static CacheOutcome write_report(Import *import, const char *path, GError **error)
{
    g_autoptr(ReportWriter) writer = import->writer = report_writer_new(path, error);
    if (!writer)
        return CACHE_CANNOT_WRITE;
    if (!import->format->read(import, error))
        return report_writer_failed(writer) ? CACHE_CANNOT_WRITE : CACHE_CANNOT_MAKE;
    write_facts(import);
    return report_writer_finish(writer, error) ? CACHE_MADE : CACHE_CANNOT_WRITE;
}

/* The first that is not blank, or else the last. */
static gboolean open_first(Import *import, GError **error)
{
    for (;; import->first_index++) {
        import->first = source_open(import->request->inputs[import->first_index], error);
        if (!import->first || !is_blank(import->first) ||
            import->first_index + 1 == import->input_count)
            return import->first != NULL;
        source_free(import->first);
    }
}

static gboolean choose_format(Import *import, GError **error)
{
    const ImportRequest *request = import->request;
    if (!open_first(import, error))
        return FALSE;
    const ImportFormat *format = import->format = import_format_of(import->first);
    if (!format)
        return refuse_unknown(import->first, error);
    if (format->takes & IMPORT_TAKES_ONE_INPUT && import->input_count > 1)
        return fail_usage(error, "import %s by itself, and then use 'weft merge'",
                          format->description);
    return check_flag(format, IMPORT_TAKES_SYMBOLS, request->symbols != NULL, "--symbols", error) &&
           check_flag(format, IMPORT_TAKES_REMAPS, request->remaps != NULL, "--remap", error) &&
           path_remap_check(request->remaps, error) &&
           check_flag(format, IMPORT_TAKES_CLOCK, request->clock_mhz > 0, "--clock-mhz", error);
}

gboolean import_report(const ImportRequest *request, const char *path, gboolean overwrite,
                       GPtrArray *notes, GError **error)
{
    Import import = {
        .request = request,
        .input_count = g_strv_length((char **)request->inputs),
        .notes = notes,
    };
    g_autoptr(OutputFile) file =
        import_check_distinct(request, path, error) && choose_format(&import, error)
            ? output_file_new(path, overwrite, error)
            : NULL;
    gboolean is_written = file &&
                          write_report(&import, file->temporary_path, error) == CACHE_MADE &&
                          output_file_commit(file, error);
    source_free(import.first);
    return is_written;
}

static CacheOutcome convert(const char *path, GPtrArray *dependencies, void *input, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    const ImportRequest request = {(const char *[]){input, NULL}};
    Import import = {&request, 1, .notes = notes, .dependencies = dependencies};
    CacheOutcome outcome =
        choose_format(&import, error) ? write_report(&import, path, error) : CACHE_CANNOT_MAKE;
    source_free(import.first);
    return outcome;
}

int import_through_cache(const char *path, GError **error)
{
    return cache_open(IMPORT_CACHE_KIND, path, convert, (char *)path, error);
}
