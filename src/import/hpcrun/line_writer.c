#include "import/hpcrun/line_writer.h"

#include "base/source_text.h"
#include "import/path_remap.h"

struct LineWriter {
    ReportWriter *writer;
    const char *const *remaps;
    GHashTable *files; /* the string ids of those that were met */
};

LineWriter *line_writer_new(ReportWriter *writer, const char *const *remaps)
{
    LineWriter *lines = g_new0(LineWriter, 1);
    lines->writer = writer;
    lines->remaps = remaps;
    lines->files = g_hash_table_new(NULL, NULL);
    return lines;
}

void line_writer_free(LineWriter *lines)
{
    if (!lines)
        return;
    g_hash_table_unref(lines->files);
    g_free(lines);
}

static Value string_id(LineWriter *lines, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? value_int(report_writer_string(lines->writer, valid)) : (Value){0};
}

static void add_file(LineWriter *lines, Value id, const char *path, gint64 build_time)
{
    g_autoptr(SourceText) text = path[0] == '/' ? source_text_read(path, NULL) : NULL;
    if (text)
        REPORT_ADD(lines->writer, WEFT_SOURCE_FILES, id, value_text(text->sha256),
                   value_int(text->modified > build_time));
}

void line_writer_add(LineWriter *lines, gint64 frame_id, SourceLines *module, guint64 address)
{
    InlineChain chain = module ? source_lines_find(module, address) : (InlineChain){0};
    for (guint depth = 0; depth < chain.count; depth++) {
        const SourcePlace *place = &chain.places[depth];
        g_autofree char *path = place->file ? path_remap(lines->remaps, place->file) : NULL;
        Value file = string_id(lines, path);
        if (path && g_hash_table_add(lines->files, GSIZE_TO_POINTER(file.integer)))
            add_file(lines, file, path, source_lines_build_time(module));
        REPORT_ADD(lines->writer, WEFT_FRAME_LINES, value_int(frame_id), value_int(depth),
                   string_id(lines, place->inlined), file, value_int(place->line));
    }
}
