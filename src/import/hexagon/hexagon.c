/* The event dump of Qualcomm's Hexagon Graphical Profiler, as an ImportFormat. */
#include <math.h>

#include "base/containers/array.h"
#include "base/error.h"
#include "import/hexagon/execution.h"
#include "import/hexagon/generic_view.h"

/* A double holds it exactly, and the sum over all hardware threads fits in 64 bits. */
#define LAST_CYCLE (((gint64)1 << 53) - 1)
#define LAST_MILLISECOND ((gint64)4e12)

enum {
    MAX_FILES = 256,
    MAX_TAGS = TAG_KNOWN_COUNT + MAX_UNKNOWN_TAGS,
    /* Beyond this many, drawing each event would make the viewer and the trace exports slow. */
    MAX_EVENTS_DRAWN = 500000,
    UNKNOWN_TAGS_NAMED = 5,
};

typedef struct {
    guint64 by_tag[MAX_TAGS];
    guint64 all, out_of_order;
    gint64 last_cycle;
} Counts;

static GPtrArray *open_files(Import *import, Parser *parser, GError **error)
{
    if (import->input_count > MAX_FILES) {
        (void)fail_with(error, "a run may have %d files at most", MAX_FILES);
        return NULL;
    }
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)log_file_free);
    for (size_t i = 0; i < import->input_count; i++) {
        Source *source = import_open(import, i, error);
        LogFile *file = source ? log_file_new(source, parser, error) : NULL;
        if (!file)
            return NULL;
        g_ptr_array_add(files, file);
    }
    return g_steal_pointer(&files);
}

static gboolean play_files(GPtrArray *files, Rebuild *rebuild, Counts *counts, GError **error)
{
    g_autoptr(Stream) stream = stream_new(files);
    Execution *execution = execution_new(rebuild, stream);
    GError *failure = NULL;
    for (const HexagonEvent *event; !failure && !report_writer_failed(rebuild->writer) &&
                                    (event = stream_next(stream, &failure));) {
        counts->all++;
        counts->by_tag[event->tag]++;
        counts->out_of_order += event->cycle < counts->last_cycle;
        counts->last_cycle = MAX(counts->last_cycle, event->cycle);
        execution_add(execution, event);
        char *excess = execution_excess(execution);
        if (G_UNLIKELY(excess)) {
            const LogFile *file = files->pdata[event->file];
            (void)fail_with(&failure, "%s:%ju: %s", file->source->name, (uintmax_t)event->line,
                            excess);
            g_free(excess);
        }
    }
    execution_finish(execution, counts->last_cycle);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

static void note_file(Import *import, const LogFile *file)
{
    const char *name = file->source->name;
    if (file->cut_line)
        import_note(import, SEVERITY_WARNING,
                    "%s:%ju: the last line is cut short, and was left out", name,
                    (uintmax_t)file->cut_line);
    else if (file->source->is_cut)
        import_note(import, SEVERITY_WARNING, "%s: its gzip data is cut short after line %ju", name,
                    (uintmax_t)file->line);
    if (file->text_count)
        import_note(import, SEVERITY_WARNING,
                    "%s:%ju: this line is no event, and was left out (%ju such in all)", name,
                    (uintmax_t)file->first_text_line, (uintmax_t)file->text_count);
}

static void note_unknown_tags(Import *import, const Parser *parser, const Counts *counts)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint tag = TAG_KNOWN_COUNT, named = 0; tag < MAX_TAGS; tag++) {
        if (counts->by_tag[tag] && named++ < UNKNOWN_TAGS_NAMED)
            g_string_append_printf(list, "%s%s (%ju)", list->len ? ", " : "",
                                   parser_tag_name(parser, tag), (uintmax_t)counts->by_tag[tag]);
        else if (counts->by_tag[tag] && named == UNKNOWN_TAGS_NAMED + 1)
            g_string_append(list, " and more");
    }
    if (list->len)
        import_note(import, SEVERITY_INFO, "events with unknown tags are kept and counted: %s",
                    list->str);
}

static void note_execution(Import *import, const Counts *counts, guint64 repairs)
{
    const guint64 *by_tag = counts->by_tag;
    if (counts->out_of_order)
        import_note(import, SEVERITY_WARNING,
                    "%ju events come long after later cycles; each hardware thread is followed in "
                    "the order of its lines",
                    (uintmax_t)counts->out_of_order);
    if (by_tag[TAG_CALL] && !by_tag[TAG_COF])
        import_note(import, SEVERITY_WARNING,
                    "the log has CALL but no COF events, so returns are missing and callees are "
                    "charged too much");
    else if (repairs)
        import_note(import, SEVERITY_WARNING,
                    "%ju times a thread was in another function than its calls and returns had led "
                    "to; the dump may lack CALL events, or the symbols be of another build",
                    (uintmax_t)repairs);
    if (by_tag[TAG_INTT] + by_tag[TAG_TRAP] && !by_tag[TAG_RTE])
        import_note(import, SEVERITY_WARNING,
                    "the log has no RTE events, so handlers never end and are charged too much");
    if (counts->all > MAX_EVENTS_DRAWN)
        REPORT_ADD(import->writer, META_DATA_CAPTURE, value_text(TABLE_NOT_DRAWN_KEY),
                   value_text("GENERIC_EVENTS"));
}

static gboolean read_log(Import *import, GError **error)
{
    double mhz = import->request->clock_mhz;
    gint64 khz = mhz > 0 ? llround(mhz * 1000) : HEXAGON_DEFAULT_KHZ;
    g_autoptr(Parser) parser =
        parser_new(khz > LAST_CYCLE / LAST_MILLISECOND ? LAST_CYCLE : khz * LAST_MILLISECOND);
    g_autoptr(GPtrArray) files = open_files(import, parser, error);
    g_autoptr(Code) code = files ? code_new(import, error) : NULL;
    if (!code)
        return FALSE;
    g_autoptr(Paths) paths = paths_new(import->writer);
    Rebuild rebuild = {import->writer, khz, code, paths};
    Counts counts = {0};
    if (!play_files(files, &rebuild, &counts, error))
        return FALSE;
    if (!counts.all && !report_writer_failed(import->writer))
        return fail_with(error, "%s has no events", import->request->inputs[0]);

    for (guint i = 0; i < files->len; i++)
        note_file(import, files->pdata[i]);
    note_unknown_tags(import, parser, &counts);
    note_execution(import, &counts, rebuild.repairs);
    code_finish(code);
    write_generic_view(import->writer, parser, counts.by_tag, MAX_TAGS, khz);
    g_autofree char *clock = g_strdup_printf("%jd", (intmax_t)khz);
    REPORT_ADD(import->writer, META_DATA_CAPTURE, value_text(HEXAGON_CLOCK_KEY), value_text(clock));
    import->duration = hexagon_time(khz, counts.last_cycle);
    return TRUE;
}

const ImportFormat hexagon_import = {
    .name = "hexagon",
    .description = "a Hexagon event log",
    .takes = IMPORT_TAKES_SYMBOLS | IMPORT_TAKES_CLOCK,
    .recognises = log_file_recognises,
    .read = read_log,
};
