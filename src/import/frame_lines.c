#include "import/frame_lines.h"

#include "base/source_text.h"
#include "import/path_remap.h"

static Value string_id(ReportWriter *writer, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? value_int(report_writer_string(writer, valid)) : (Value){0};
}

static void write_file(Import *import, Value id, const char *path, gint64 code_time)
{
    import_depends_on(import, path);
    g_autoptr(SourceText) text = source_text_read(path, NULL);
    if (text)
        REPORT_ADD(import->writer, WEFT_SOURCE_FILES, id, value_text(text->sha256),
                   value_int(text->modified > code_time));
}

void frame_lines_write(FrameLines *lines, gint64 frame_id, InlineChain chain, gint64 code_time)
{
    ReportWriter *writer = lines->import->writer;
    for (guint depth = 0; depth < chain.count; depth++) {
        const SourcePlace *place = &chain.places[depth];
        g_autofree char *path =
            place->file ? path_remap(lines->import->request->remaps, place->file) : NULL;
        Value file = string_id(writer, path);
        guint32 known = lines->files.count;
        if (path && *path == '/' && key_set_add(&lines->files, &file.integer, 1) == known)
            write_file(lines->import, file, path, code_time);
        REPORT_ADD(writer, WEFT_FRAME_LINES, value_int(frame_id), value_int(depth),
                   string_id(writer, place->inlined), file, value_int(place->line));
    }
}

void frame_lines_clear(FrameLines *lines)
{
    key_set_clear(&lines->files);
}
