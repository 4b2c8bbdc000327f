/* The events of one file, in the order of its lines. */
#pragma once

#include "import/hexagon/parser.h"
#include "import/source.h"

enum {
    MAX_LINE_LENGTH = 1 << 16,
};

/* Whether a file that begins so is a dump, of any of the three kinds. */
gboolean log_file_recognises(Cursor head);

typedef struct {
    Source *source;
    guint64 line;
    guint64 event_count;
    guint64 cut_line;                    /* or 0 */
    guint64 text_count, first_text_line; /* lines after the first event that are none */

    Parser *parser;
    gint64 cycle;
    char line_end;
    GIConv utf16; /* NULL for other text */
    GByteArray *unconverted;
    char *buffer, *at, *end;
    gboolean is_drained;
} LogFile;

/* Takes `source`. Refuses a :val or :bin dump. Files may share a parser. */
LogFile *log_file_new(Source *source, Parser *parser, GError **error);
void log_file_free(LogFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogFile, log_file_free)

/* FALSE at the end, or with an error that names the file and line. The caller frees the text. */
gboolean log_file_next(LogFile *file, HexagonEvent *event, GError **error);
