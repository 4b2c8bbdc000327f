#include "cli/print/output.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json.h"
#include "base/message.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "cli/print/lacks_text.h"
#include "report/read/lookup.h"

struct Output {
    const OutputOptions *options;
    TableStyle style;
    gboolean several;
    gboolean names_inputs;
    gboolean to_files;
    guint tables_begun;
    gboolean hid_columns;

    /* Of the table being written. */
    OutputHeading heading;
    OutputFile *file;
    FILE *stream;
    TableText *text;
    Progress *progress;
    size_t rows_seen;
};

const Flag output_flags[] = {
    {"format", 'f', FLAG_CHOICE, offsetof(OutputOptions, format), TABLE_FORMAT_NAMES,
     "How to print (default: column, or csv in files)"},
    {"output", 'o', FLAG_TEXT, offsetof(OutputOptions, destination), "-|.|BASE",
     "Print, or write a file for each table: beside the input, or BASE_NAME.csv"},
    {"timeunit", 0, FLAG_TEXT, offsetof(OutputOptions, time_unit), "ns|us|ms|s",
     "Unit of times (default: ns)"},
    {"force-overwrite", 0, FLAG_BOOL, offsetof(OutputOptions, overwrite), NULL,
     "Replace existing files"},
    {"quiet", 'q', FLAG_SWITCH, offsetof(OutputOptions, quiet), NULL,
     "Leave out titles, notes and progress"},
    {0},
};

static gboolean parse_time_unit(const char *name, TimeUnit *unit, GError **error)
{
    static const struct {
        TimeUnit unit;
        const char *names[4];
    } units[] = {
        {{"ns", 1}, {"ns", "nsec", "nanoseconds"}},
        {{"us", 1000}, {"us", "usec", "microseconds"}},
        {{"ms", 1000000}, {"ms", "msec", "milliseconds"}},
        {{"s", 1000000000}, {"s", "sec", "seconds"}},
    };
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_strv_contains(units[i].names, lower)) {
            *unit = units[i].unit;
            return TRUE;
        }
    }
    return fail_usage(error, "--timeunit takes ns|us|ms|s, not '%s'", name);
}

static guint console_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : G_MAXUINT;
}

Output *output_new(const OutputOptions *options, gboolean several, GError **error)
{
    TimeUnit unit;
    if (!parse_time_unit(options->time_unit ?: "ns", &unit, error))
        return NULL;
    Output *output = g_new0(Output, 1);
    output->options = options;
    output->several = several;
    output->to_files = options->destination && strcmp(options->destination, "-") != 0;
    output->style = (TableStyle){output->to_files ? FORMAT_CSV : FORMAT_COLUMN, unit,
                                 output->to_files      ? 0
                                 : options->is_relayed ? G_MAXUINT
                                                       : console_width()};
    if (options->format >= 0)
        output->style.format = options->format;
    if (!options->quiet)
        progress_follow_command();
    return output;
}

void output_name_inputs(Output *output)
{
    output->names_inputs = TRUE;
}

size_t output_row_count(const Output *output)
{
    return output->rows_seen;
}

static gboolean wraps_in_json(const Output *output)
{
    return output->several && !output->to_files && output->style.format == FORMAT_JSON;
}

gboolean output_is_for_reading(const Output *output)
{
    return !output->to_files && format_is_aligned(output->style.format);
}

void output_tell_lacks(const Output *output, const Array *lacks)
{
    tell_lacks(lacks, output_is_for_reading(output) && !output->options->quiet);
}

/* FALSE if a file could not be written. */
static gboolean close_table(Output *output)
{
    if (!output->text)
        return TRUE;
    g_clear_pointer(&output->progress, progress_free);
    g_clear_pointer(&output->text, table_text_finish);
    if (wraps_in_json(output))
        fputs("}", stdout);
    if (!output->to_files)
        return TRUE;
    gboolean failed = ferror(output->stream);
    return fclose(output->stream) == 0 && !failed;
}

void output_free(Output *output)
{
    if (!output)
        return;
    close_table(output);
    output_file_free(output->file);
    if (wraps_in_json(output))
        puts(output->tables_begun ? "]" : "[]");
    g_free(output);
}

char *output_path_for(const char *destination, const OutputHeading *heading, gboolean names_input,
                      const char *extension)
{
    g_autoptr(GString) path = g_string_new(destination);
    gboolean is_folder = g_str_has_suffix(destination, "/");
    if (strcmp(destination, ".") == 0) {
        g_string_assign(path, heading->input_path);
    } else if (is_folder || names_input) {
        g_autofree char *input_name = g_path_get_basename(heading->input_path);
        g_string_append_printf(path, "%s%s", is_folder ? "" : "_", input_name);
    }
    gboolean names_run =
        g_str_has_suffix(path->str, REPORT_SUFFIX) || g_str_has_suffix(path->str, JOURNAL_SUFFIX);
    if (names_run)
        g_string_truncate(path, strrchr(path->str, '.') - path->str);
    g_autofree char *name = g_strdelimit(g_strdup(heading->name), ":", '_');
    return g_strdup_printf("%s_%s.%s", path->str, name, extension);
}

static gboolean open_file(Output *output, GError **error)
{
    static const char *const extensions[] = {"txt", "txt", "csv", "tsv", "json"};
    g_autofree char *path = output_path_for(output->options->destination, &output->heading,
                                            output->names_inputs, extensions[output->style.format]);
    g_clear_pointer(&output->file, output_file_free);
    output->file = output_file_new(path, output->options->overwrite, error);
    if (!output->file)
        return FALSE;
    output->stream = fopen(output->file->temporary_path, "we");
    return output->stream || fail_errno(error, "cannot write %s", path);
}

static void print_heading(const Output *output)
{
    const OutputHeading *heading = &output->heading;
    g_autoptr(GString) line = g_string_new(NULL);
    if (wraps_in_json(output)) {
        g_string_append(line, output->tables_begun ? ",\n{\"file\":" : "[{\"file\":");
        append_json_string(line, heading->input_path, -1);
        g_string_append(line, ",\"name\":");
        append_json_string(line, heading->name, -1);
        g_string_append(line, ",\"rows\":");
    } else {
        g_autoptr(GString) name = g_string_new(heading->name);
        if (output->names_inputs)
            append_printable(g_string_append(name, " of "), heading->input_path, -1);
        g_string_append(line, output->tables_begun ? "\n" : "");
        if (output_is_for_reading(output) && heading->title && !output->options->quiet)
            g_string_append_printf(line, " ** %s (%s):\n\n", heading->title, name->str);
        else if (output->several && !output->options->quiet)
            g_string_append_printf(line, "# %s\n", name->str);
    }
    fputs(line->str, stdout);
}

gboolean output_begin(Output *output, const OutputHeading *heading, GError **error)
{
    close_table(output);
    output->heading = *heading;
    if (!heading->row_limit || !output_is_for_reading(output))
        output->heading.row_limit = G_MAXSIZE;
    output->rows_seen = 0;
    output->stream = stdout;
    if (!output->to_files)
        print_heading(output);
    else if (!open_file(output, error))
        return FALSE;
    output->tables_begun++;
    if (!output->options->quiet && (output->to_files || !isatty(STDOUT_FILENO)))
        output->progress = progress_new("Writing");
    /* Off a terminal, a script may be reading, and expects Nsight's columns and units. */
    TableStyle style = output->style;
    style.is_overview = heading->see_all && output_is_for_reading(output) &&
                        isatty(STDOUT_FILENO) && !output->options->is_relayed;
    if (style.is_overview && !output->options->time_unit)
        style.time_unit = (TimeUnit){0};
    output->text = table_text_new(output->stream, style);
    return TRUE;
}

static void take_rows(const Table *table, void *data)
{
    Output *output = data;
    size_t room = output->heading.row_limit - MIN(output->rows_seen, output->heading.row_limit);
    table_text_write(output->text, table, MIN(table->row_count, room));
    output->rows_seen += table->row_count;
    progress_update(output->progress, output->rows_seen, table->expected_rows);
}

static void preview_rows(const Table *table, void *output)
{
    table_text_make_room(((Output *)output)->text, table);
}

TableDrain output_drain(Output *output)
{
    return (TableDrain){take_rows, output,
                        format_is_aligned(output->style.format) ? preview_rows : NULL};
}

static void print_remark(const char *remark)
{
    g_autoptr(GString) line = g_string_new(" ");
    append_printable(line, remark, -1);
    puts(line->str);
}

static void mention_omitted_rows(const Output *output)
{
    size_t rows = output->rows_seen - MIN(output->rows_seen, output->heading.row_limit);
    g_autofree char *remark = g_strdup_printf("... %zu more row%s: %s", rows, rows == 1 ? "" : "s",
                                              output->heading.see_all ?: "");
    if (rows)
        print_remark(remark);
}

gboolean output_hid_columns(const Output *output)
{
    return output->hid_columns;
}

gboolean output_end(Output *output, const Table *table, GError **error)
{
    take_rows(table, output);
    output->rows_seen += table_omitted_rows(table);
    output->hid_columns |= table_text_hidden_columns(output->text) > 0;
    if (!close_table(output))
        return fail_errno(error, "cannot write %s", output->file->path);
    if (output->to_files && !output_file_commit(output->file, error))
        return FALSE;

    mention_omitted_rows(output);
    if (output->options->quiet)
        return TRUE;
    if (table->note && output_is_for_reading(output))
        print_remark(table->note);
    else if (table->note)
        message("%s: %s", output->heading.name, table->note);
    if (output->to_files)
        message("wrote %s", output->file->path);
    return TRUE;
}

gboolean output_table(Output *output, const OutputHeading *heading, const Table *table,
                      GError **error)
{
    return output_begin(output, heading, error) && output_end(output, table, error);
}
