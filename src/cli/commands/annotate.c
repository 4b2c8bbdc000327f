#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/stats/annotation.h"
#include "base/error.h"
#include "base/message.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/print/lacks_text.h"
#include "model/stacks/python_frames.h"
#include "model/stacks/source_files.h"

enum {
    TAB_WIDTH = 8,
};

#define USUAL_MIN_PERCENT 0.5
#define HOT_PERCENT 5.0

typedef struct {
    Report *report;
    const Annotation *annotation;
    GStrv patterns;
    guint64 context;
    double min_percent;
    ProfileKind kind;
    gboolean counts;
    gboolean uses_colour;
    GString *missing; /* a line for each file that matters but has no text */
    guint printed;
} Printer;

static double percent_of(const Printer *printer, guint64 samples)
{
    return 100.0 * (double)samples / (double)printer->annotation->files.all;
}

static gboolean names_file(const char *pattern, const char *path)
{
    g_autofree char *tail = g_strconcat("*/", pattern, NULL);
    g_autofree char *whole = g_canonicalize_filename(pattern, NULL);
    return strcmp(whole, path) == 0 || fnmatch(pattern, path, 0) == 0 ||
           fnmatch(tail, path, 0) == 0;
}

/* "run" also names "void solver::run<int>(int)", but not "rerun" or "sort<run>()". */
static gboolean names_function(const char *pattern, const char *function)
{
    size_t length = strlen(pattern);
    int depth = 0;
    for (const char *at = function; *at; at++) {
        if (!depth && (at == function || strchr(":. ", at[-1])) &&
            strncmp(at, pattern, length) == 0 && strchr("(<", at[length]))
            return TRUE;
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    }
    return fnmatch(pattern, function, 0) == 0;
}

static gboolean is_picked(const Printer *printer, const PlaceWeight *line)
{
    gboolean is_named = !*printer->patterns;
    for (GStrv pattern = printer->patterns; *pattern && !is_named; pattern++)
        is_named =
            names_file(*pattern, line->place.file) || names_function(*pattern, line->function);
    /* The way through templates and libraries is of little interest, unless it is asked for. */
    gboolean is_passed_through =
        !*printer->patterns && (g_str_has_prefix(line->place.file, "/usr/include/") ||
                                python_file_is_library(line->place.file));
    guint64 samples = is_passed_through ? line->self : line->total;
    return is_named && samples && percent_of(printer, samples) >= printer->min_percent;
}

static void append_share(GString *out, const Printer *printer, guint64 samples)
{
    if (!samples)
        g_string_append_printf(out, "%8s", "");
    else if (printer->counts)
        g_string_append_printf(out, " %7ju", (uintmax_t)samples);
    else
        g_string_append_printf(out, "%7.1f%%", percent_of(printer, samples));
}

static void append_source(GString *out, const char *text, size_t length)
{
    size_t start = out->len;
    for (const char *tab; (tab = memchr(text, '\t', length)); text = tab + 1) {
        append_printable(out, text, tab - text);
        int column = g_utf8_strlen(out->str + start, -1);
        g_string_append_printf(out, "%*s", TAB_WIDTH - column % TAB_WIDTH, "");
        length -= tab + 1 - text;
    }
    append_printable(out, text, (gssize)length);
}

static void append_line(GString *out, const Printer *printer, const ListedLine *line)
{
    PlaceWeight tally = line->tally ? *line->tally : (PlaceWeight){0};
    gboolean is_hot = printer->uses_colour && percent_of(printer, tally.self) >= HOT_PERCENT;
    g_string_append(out, is_hot ? "\033[1;31m" : "");
    append_share(out, printer, tally.self);
    append_share(out, printer, tally.total);
    if (!line->number) {
        g_string_append_printf(out, "%7s  [code that the compiler ascribes to no line]", "");
    } else {
        g_string_append_printf(out, "%7u%s", line->number, line->text && !line->length ? "" : "  ");
        if (line->text) {
            append_source(out, line->text, line->length);
        } else {
            g_string_append(out, "[in ");
            append_printable(out, tally.function, -1);
            g_string_append_c(out, ']');
        }
    }
    g_string_append(out, is_hot ? "\033[0m\n" : "\n");
}

static void append_heading(GString *out, const Printer *printer, const PlaceWeight *file,
                           const char *note)
{
    append_printable(out, file->place.file, -1);
    g_string_append_printf(out, ": %.1f%% of ", percent_of(printer, file->self));
    append_printable(out, printer->annotation->event ?: "the samples", -1);
    if (file->total > file->self)
        g_string_append_printf(out, ", %.1f%% with what it %s", percent_of(printer, file->total),
                               printer->annotation->is_flat ? "inlines" : "calls");
    g_string_append(out, note ? "\n  " : "");
    append_printable(out, note ?: "", -1);
    g_string_append_c(out, '\n');
}

static void print_file(Printer *printer, const PlaceWeight *file)
{
    guint count;
    const PlaceWeight *lines = annotation_lines(printer->annotation, file->place.file, &count);
    g_autofree gboolean *picks = g_new(gboolean, count);
    gboolean any = FALSE;
    for (guint i = 0; i < count; i++)
        any |= picks[i] = is_picked(printer, &lines[i]);
    if (!any)
        return;
    g_auto(SourceFile) source = source_file_find(printer->report, file->place.file);
    if (!source.text && !*printer->patterns) {
        if (file->self && percent_of(printer, file->self) >= printer->min_percent)
            append_heading(printer->missing, printer, file, source.note);
        return;
    }

    g_autoptr(GString) out = g_string_new(printer->printed++ ? "\n" : "");
    append_heading(out, printer, file, source.note);
    g_string_append_printf(out, "\n%8s%8s%7s\n", "Self", "Total", "Line");
    g_autoptr(Array) listing =
        annotation_listing(lines, count, picks, MIN(printer->context, G_MAXINT32), source.text);
    for (guint i = 0; i < listing->len; i++) {
        const ListedLine *line = &array_index(listing, ListedLine, i);
        if (i && source.text && line->number > line[-1].number + 1)
            g_string_append_printf(out, "%23s\n", "...");
        append_line(out, printer, line);
    }
    fputs(out->str, stdout);
}

static gboolean print_files(Printer *printer, const Filter *filter, GError **error)
{
    const char *name = report_path(printer->report);
    const Tallies *files = &printer->annotation->files;
    if (!files->all)
        return fail_with(error, "%s has no %s to annotate%s", name,
                         printer->kind == PROFILE_OF_CPU ? "samples"
                                                         : profile_kind_contents(printer->kind),
                         filter_phrase(filter));
    if (!report_has_rows(printer->report, "WEFT_FRAME_LINES"))
        return fail_with(error, "%s: %s", name, no_source_lines_advice(printer->report));

    g_autoptr(GString) missing = printer->missing = g_string_new(NULL);
    guint64 without_source = 0;
    for (guint i = 0; i < files->tallies->len; i++) {
        const PlaceWeight *file = &array_index(files->tallies, PlaceWeight, i);
        if (file->place.file)
            print_file(printer, file);
        else
            without_source += file->self;
    }
    if (*printer->patterns && !printer->printed)
        return fail_with(error,
                         "no sampled line of %s is in such a file or function; "
                         "'weft stats -r cpu_line_sum' lists them",
                         name);
    if (without_source && !*printer->patterns)
        g_string_append_printf(missing,
                               "%.1f%% of the %s are in the kernel or in code built without "
                               "-g, and have no line.\n",
                               percent_of(printer, without_source),
                               printer->kind >= PROFILE_OF_HEAP ? "bytes" : "samples");
    printf("%s%s", missing->len && printer->printed ? "\n" : "", missing->str);
    if (!missing->len && !printer->printed)
        message("no line has %g%% of the samples; lower --min-percent", printer->min_percent);
    return report_check(printer->report, error);
}

typedef struct {
    guint64 context;
    double min_percent;
    int stacks;
    gboolean whole, counts;
    GStrv folders;
    Filter filter;
} Options;

static const Flag flags[] = {
    {"context", 'C', FLAG_COUNT, OPTION(context), "N", "Lines to show around each one (3)"},
    {"whole", 0, FLAG_SWITCH, OPTION(whole), NULL, "Show whole files"},
    {"min-percent", 0, FLAG_NUMBER, OPTION(min_percent), "P",
     "Pick lines with this share of the samples (0.5, or 0 if any are named)"},
    {"counts", 0, FLAG_SWITCH, OPTION(counts), NULL, "Show samples in place of shares"},
    {"source-dir", 0, FLAG_REPEATED, OPTION(folders), "FOLDER",
     "Where else to look for source files; may repeat"},
    {"stacks", 0, FLAG_CHOICE, OPTION(stacks), PROFILE_KIND_CHOICES,
     "What the shares are of, as for export (cpu)"},
    EVENT_FLAG(OPTION(filter.event)),
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv operands = call->operands;
    if (!source_files_search_in((const char *const *)options->folders, error))
        return FALSE;
    if (!*operands)
        return fail_usage(error, "annotate takes a report, as in: %s", call->command->example);
    Printer printer = {.patterns = operands + 1,
                       .context = options->whole ? G_MAXINT32 : options->context,
                       .min_percent = options->min_percent,
                       .kind = options->stacks,
                       .counts = options->counts};
    if (printer.min_percent < 0)
        printer.min_percent = *printer.patterns ? 0 : USUAL_MIN_PERCENT;
    printer.uses_colour = g_log_writer_supports_color(STDOUT_FILENO) && !g_getenv("NO_COLOR");

    progress_follow_command();
    TimeWindow window;
    g_autoptr(Report) report = printer.report =
        filter_open(&options->filter, *operands, &window, error);
    if (!report)
        return FALSE;
    tell_lacks(report_lacks(report), TRUE);
    g_autoptr(Annotation) annotation =
        annotation_new(report, window, printer.kind, options->filter.event, error);
    printer.annotation = annotation;
    return annotation && print_files(&printer, &options->filter, error);
}

const Command annotate_command = {
    .name = "annotate",
    .operands = "FILE [SOURCE|FUNCTION...]",
    .summary = "Show source code with the share of the samples on each line",
    .example = "weft annotate report1.sqlite solver.c",
    .flags = flags,
    COMMAND_OPTIONS(Options, .context = 3, .min_percent = -1),
    .run = run,
};
