#include "import/hexagon/log_file.h"

#include <errno.h>

#include "base/containers/array.h"
#include "base/error.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum {
    READ_SIZE = 1 << 17,
    BUFFER_SIZE = MAX_LINE_LENGTH + READ_SIZE + 2,
};

typedef enum {
    DUMP_NONE,
    DUMP_FULL,
    DUMP_VALUES,
    DUMP_BINARY,
} DumpKind;

/* What PowerShell writes when output is redirected. */
static gboolean is_utf16(Cursor head)
{
    guint16 mark = cursor_u16(&head);
    return mark == 0xfeff || mark == 0xfffe;
}

/* A record begins with an id, a cycle of eight bytes in an order that is not known, and a thread.
 */
static gboolean is_binary_record(Cursor head)
{
    guint8 id = cursor_u8(&head);
    guint64 cycle = cursor_u64(&head);
    guint8 thread = cursor_u8(&head);
    return !head.failed && id < 0x40 && (id || cycle) && thread < 16 &&
           (cycle >> 48 == 0 || GUINT64_SWAP_LE_BE(cycle) >> 48 == 0);
}

/* As one C string. */
static char *text_of(Cursor head)
{
    gsize size = cursor_left(&head);
    char *text = is_utf16(head)
                     ? g_convert((const char *)head.at, (gssize)size & ~1, "UTF-8", "UTF-16",
                                 &(gsize){0}, &size, NULL)
                     : g_string_free(g_string_new_len((const char *)head.at, (gssize)size), FALSE);
    for (gsize i = 0; text && i < size; i++)
        text[i] = text[i] ?: '?';
    return text ?: g_strdup("");
}

static DumpKind kind_of(Cursor head)
{
    g_autofree char *text = text_of(head);
    const char *start = text + (g_str_has_prefix(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0);
    GRegexCompileFlags flags =
        G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_NEWLINE_ANYCRLF;
    if (g_regex_match_simple(
            "^[ \\t]*+[a-z]\\w*+[ \\t]*+,(.*,)?[ \\t]*+(CY|TH|PC|VA)[ \\t]*+=", start, flags, 0))
        return DUMP_FULL;
    if (g_regex_match_simple("^ *\\w++ *+(, *+\\d++ *+){3}", start, flags, 0))
        return DUMP_VALUES;
    return !is_utf16(head) && is_binary_record(head) ? DUMP_BINARY : DUMP_NONE;
}

gboolean log_file_recognises(Cursor head)
{
    return kind_of(head) != DUMP_NONE;
}

LogFile *log_file_new(Source *source, Parser *parser, GError **error)
{
    g_autoptr(LogFile) file = g_new0(LogFile, 1);
    file->source = source;
    file->parser = parser;
    Cursor head = source_head(source);
    DumpKind kind = kind_of(head);
    if (kind == DUMP_VALUES || kind == DUMP_BINARY) {
        (void)fail_with(error, "%s looks like a %s dump; dump the events again as :full",
                        source->name, kind == DUMP_VALUES ? ":val" : ":bin");
        return NULL;
    }
    if (is_utf16(head)) {
        file->utf16 = g_iconv_open("UTF-8", "UTF-16");
        file->unconverted = g_byte_array_new();
    }
    size_t size = cursor_left(&head);
    file->line_end =
        size && !memchr(head.at, '\n', size) && memchr(head.at, '\r', size) ? '\r' : '\n';
    file->at = file->end = file->buffer = g_malloc(BUFFER_SIZE);
    return g_steal_pointer(&file);
}

void log_file_free(LogFile *file)
{
    if (!file)
        return;
    if (file->unconverted) {
        g_iconv_close(file->utf16);
        g_byte_array_unref(file->unconverted);
    }
    source_free(file->source);
    g_free(file->buffer);
    g_free(file);
}

static gboolean read_utf16(LogFile *file, GError **error)
{
    GByteArray *raw = file->unconverted;
    gsize left = raw->len, room = READ_SIZE;
    g_byte_array_set_size(raw, READ_SIZE / 2);
    gssize count = source_read(file->source, raw->data + left, raw->len - left, error);
    if (count < 0)
        return FALSE;
    file->is_drained = count == 0;
    left += count;
    char *from = (char *)raw->data;
    if (g_iconv(file->utf16, &from, &left, &file->end, &room) == (gsize)-1 && errno != EINVAL)
        return fail_with(error, "%s is not valid UTF-16, somewhere after line %ju",
                         file->source->name, (uintmax_t)file->line);
    memmove(raw->data, from, left);
    g_byte_array_set_size(raw, left);
    return TRUE;
}

static gboolean refill(LogFile *file, GError **error)
{
    size_t kept = file->end - file->at;
    file->at = memmove(file->buffer, file->at, kept);
    file->end = file->at + kept;
    if (file->unconverted)
        return read_utf16(file, error);
    gssize count = source_read(file->source, file->end, READ_SIZE, error);
    file->end += MAX(count, 0);
    file->is_drained = count == 0;
    return count >= 0;
}

typedef struct {
    char *text;
    size_t length;
    gboolean is_ended;
} Line;

static gboolean next_line(LogFile *file, Line *line, GError **error)
{
    char *end;
    while (!(end = memchr(file->at, file->line_end, file->end - file->at)) && !file->is_drained &&
           file->end - file->at <= MAX_LINE_LENGTH + 1) {
        if (!refill(file, error))
            return FALSE;
    }
    if (file->at == file->end)
        return FALSE;
    *line = (Line){file->at, (end ?: file->end) - file->at, end != NULL};
    file->at += line->length + line->is_ended;
    file->line++;
    line->length -= line->length && line->text[line->length - 1] == '\r';
    if (line->length > MAX_LINE_LENGTH)
        return fail_with(error, "%s:%ju: the line is longer than the limit of %d bytes",
                         file->source->name, (uintmax_t)file->line, MAX_LINE_LENGTH);
    line->text[line->length] = '\0';
    /* Also in the middle, where files were joined. */
    if (G_UNLIKELY(*line->text == *UTF8_MARK) && g_str_has_prefix(line->text, UTF8_MARK)) {
        line->text += strlen(UTF8_MARK);
        line->length -= strlen(UTF8_MARK);
    }
    return TRUE;
}

/* A last line without an end may be whole, or may be cut where what is left still reads well. */
static gboolean looks_cut(const LogFile *file, LineKind kind)
{
    if (kind != LINE_EVENT)
        return kind != LINE_BLANK;
    LineEnding ending = parser_ending(file->parser);
    return file->source->is_cut || ending.is_unknown_choice ||
           (ending.digits && ending.digits < ending.fewest_digits);
}

gboolean log_file_next(LogFile *file, HexagonEvent *event, GError **error)
{
    for (Line line; next_line(file, &line, error);) {
        event->cycle = file->cycle;
        LineKind kind = parser_read(file->parser, line.text, line.length, event);
        if (G_UNLIKELY(!line.is_ended) && file->event_count && looks_cut(file, kind)) {
            file->cut_line = file->line;
            g_free(kind == LINE_EVENT ? event->text : NULL);
        } else if (kind == LINE_EVENT) {
            file->cycle = event->cycle;
            file->event_count++;
            event->line = file->line;
            return TRUE;
        } else if (kind == LINE_MALFORMED) {
            return fail_with(error, "%s:%ju: %s", file->source->name, (uintmax_t)file->line,
                             parser_problem(file->parser));
        } else if (kind == LINE_TEXT && file->event_count && !file->text_count++) {
            file->first_text_line = file->line;
        }
    }
    return FALSE;
}
