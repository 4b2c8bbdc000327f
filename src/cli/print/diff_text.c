#include "cli/print/diff_text.h"

#include <math.h>

#include "analysis/stats/common.h"
#include "base/message.h"
#include "cli/print/prose.h"
#include "model/lacks/lacks.h"

enum {
    ROWS_SHOWN = 15,
    FAILURES_SHOWN = 5,
    LONGEST_MARKDOWN_NAME = 200,
};

/* Appends text from outside, so that it stays text. */
typedef void (*NameWriter)(GString *out, const char *name);

static void add_plain_name(GString *out, const char *name)
{
    append_printable(out, name, -1);
}

/* A code span, in which links, HTML and @mentions do nothing. Only a table's bar needs escaping. */
static void add_code_span(GString *out, const char *name, glong longest)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_printable(text, name, -1);
    if (g_utf8_strlen(text->str, -1) > longest) {
        g_string_truncate(text, g_utf8_offset_to_pointer(text->str, longest) - text->str);
        g_string_append(text, "...");
    }
    g_string_replace(text, "\\|", "\\x5c|", 0);
    g_string_replace(text, "|", "\\|", 0);
    g_autoptr(GString) fence = g_string_new("`");
    while (strstr(text->str, fence->str))
        g_string_append_c(fence, '`');
    const char *pad = fence->len > 1 || !text->len ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence->str, pad, text->str, pad, fence->str);
}

static void add_markdown_name(GString *out, const char *name)
{
    add_code_span(out, name, LONGEST_MARKDOWN_NAME);
}

static Value cell_whole(double value)
{
    return fabs(value) < 9e18 ? value_int(llround(value)) : value_real(value);
}

/* A whole number, or four digits of a small one. */
static Value cell_rounded(double value)
{
    if (fabs(value) >= 1000 || value == round(value))
        return cell_whole(value);
    char digits[32];
    snprintf(digits, sizeof digits, "%.4g", value);
    return value_real(strtod(digits, NULL));
}

static Value cell_relative_change(const DiffEntry *entry)
{
    double old = entry->sides[SIDE_OLD].mean;
    return old != 0 ? value_percent(diff_change(entry), fabs(old)) : (Value){0};
}

static Value cell_time(const DiffEntry *entry, double time)
{
    return entry->family->unit ? (Value){0} : cell_whole(time);
}

static Table *full_table(const Diff *diff, TableDrain drain)
{
    static const TableColumn columns[] = {
        {"Change", COLUMN_TIME},
        {"Change", COLUMN_PERCENT},
        {"Margin", COLUMN_TIME},
        {"Old", COLUMN_TIME},
        {"New", COLUMN_TIME},
        {"Old Count", COLUMN_ANY},
        {"New Count", COLUMN_ANY},
        {"Unit"},
        {"P", COLUMN_ANY},
        {"Verdict"},
        {"Kind"},
        {"Name"},
        {"Detail"},
        {0},
    };
    Table *table = table_new(columns);
    table->drain = drain;
    table->expected_rows = diff->entries->len;
    foreach(const DiffEntry, entry, diff->entries)
    {
        const Amount *old = &entry->sides[SIDE_OLD], *new = &entry->sides[SIDE_NEW];
        const DiffSource *source = entry->family->source;
        const char *unit = entry->family->unit;
        TABLE_ADD(table, cell_time(entry, diff_change(entry)), cell_relative_change(entry),
                  cell_time(entry, entry->margin), cell_time(entry, old->mean),
                  cell_time(entry, new->mean), cell_rounded(unit ? old->mean : old->count),
                  cell_rounded(unit ? new->mean : new->count),
                  value_text(unit
                                 ?: source->measure == MEASURE_SAMPLES ? "samples"
                                                                       : "instances"),
                  cell_rounded(entry->p < 1e-300 ? 0 : entry->p), value_text(diff_verdict(entry)),
                  value_text(source->kind), value_text(entry->name), value_text(entry->detail));
    }
    return table;
}

Table *comparison_table(const Diff *diff)
{
    return full_table(diff, (TableDrain){0});
}

static gboolean print_whole(const Comparison *comparison, Output *output, GError **error)
{
    if (!output_begin(output, &(OutputHeading){comparison->paths[SIDE_NEW], "diff"}, error))
        return FALSE;
    TableDrain drain = output_drain(output);
    if (drain.preview) {
        g_autoptr(Table) rest =
            full_table(comparison->diff, (TableDrain){drain.preview, drain.data});
        drain.preview(rest, drain.data);
    }
    g_autoptr(Table) table = full_table(comparison->diff, drain);
    return output_end(output, table, error);
}

static gboolean is_listed(const Diff *diff, const DiffEntry *entry, gboolean of_times)
{
    return entry != diff->wall && (entry->family->unit == NULL) == of_times &&
           diff_change(entry) != 0;
}

/* The first entries that changed, in time or in other units. */
static Table *short_table(const Diff *diff, gboolean of_times)
{
    ColumnKind amount = of_times ? COLUMN_TIME : COLUMN_ANY;
    const TableColumn numbers[] = {
        {"Change", amount}, {"Margin", amount, .detail = 2}, {"Change", COLUMN_PERCENT},
        {"Old", amount},    {"New", amount, .detail = 1},    {0},
    };
    Table *table = table_new(numbers);
    if (!of_times)
        table_add_column(table, (TableColumn){"Unit", COLUMN_TEXT});
    table_add_columns(
        table, (TableColumn[]){{"Verdict"}, {"Kind"}, {"Name"}, {"Detail", .detail = 3}, {0}});
    Value (*cell_of)(double) = of_times ? cell_whole : cell_rounded;
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (!is_listed(diff, entry, of_times))
            continue;
        if (table->row_count == ROWS_SHOWN) {
            table_omit_rows(table, 1);
            continue;
        }
        TABLE_ADD(table, cell_of(diff_change(entry)), cell_of(entry->margin),
                  cell_relative_change(entry), cell_of(entry->sides[SIDE_OLD].mean),
                  cell_of(entry->sides[SIDE_NEW].mean));
        if (!of_times)
            TABLE_ADD(table, value_text(entry->family->unit));
        TABLE_ADD(table, value_text(diff_verdict(entry)), value_text(entry->family->source->kind),
                  value_text(entry->name), value_text(entry->detail));
    }
    return table;
}

static void add_amount(GString *out, const DiffEntry *entry, double value)
{
    g_autoptr(GString) number = g_string_new(NULL);
    gboolean is_time = !entry->family->unit;
    Value cell = is_time ? value_real(value) : cell_rounded(value);
    cell_format(number, &(TableStyle){FORMAT_COLUMN},
                is_time                  ? COLUMN_TIME
                : cell.type == VALUE_INT ? COLUMN_COUNT
                                         : COLUMN_ANY,
                cell);
    g_string_append(out, g_strchomp(number->str));
}

static void add_relative_change(GString *out, const DiffEntry *entry)
{
    Value percent = cell_relative_change(entry);
    if (percent.type == VALUE_NULL)
        g_string_append(out, "new");
    else
        g_string_append_printf(out, "%+.1f%%", percent.real);
}

/* Such as "Function parse went from 100 ms to 130 ms (+30.0%)". */
static void describe(GString *out, const DiffEntry *entry, NameWriter add_name)
{
    if (entry->level == LEVEL_WALL) {
        g_string_append(out, entry->name);
    } else {
        g_string_append_printf(out, "%s ", entry->family->source->kind);
        add_name(out, entry->name);
    }
    add_amount(g_string_append(out, " went from "), entry, entry->sides[SIDE_OLD].mean);
    add_amount(g_string_append(out, " to "), entry, entry->sides[SIDE_NEW].mean);
    if (entry->family->unit)
        add_name(g_string_append_c(out, ' '), entry->family->unit);
    if (diff_change(entry) == 0)
        return;
    add_relative_change(g_string_append(out, " ("), entry);
    g_string_append_c(out, ')');
}

static void add_sides(GString *out, const Comparison *comparison, NameWriter add_name)
{
    for (Side side = 0; side < SIDE_COUNT; side++) {
        guint runs = comparison->diff->runs[side]->len;
        add_name(g_string_append(out, side == SIDE_OLD ? "Old is " : ", and new is "),
                 comparison->paths[side]);
        g_string_append_printf(out, " (%u run%s)", runs, runs == 1 ? "" : "s");
    }
    g_string_append_c(out, '.');
}

static void add_outcome(GString *out, const Diff *diff, NameWriter add_name)
{
    const char *noise =
        diff->runs[SIDE_OLD]->len + diff->runs[SIDE_NEW]->len > 2 ? "noise" : "sampling error";
    const DiffEntry *first = NULL;
    guint count = 0;
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (entry != diff->wall && diff_is_beyond_noise(entry) && !count++)
            first = entry;
    }
    if (first)
        describe(out, first, add_name);
    if (diff->is_exact) {
        g_string_append(out, first ? "." : "No entry changed.");
        if (count > 1)
            g_string_append_printf(out, " %u more changed.", count - 1);
    } else if (first) {
        g_string_append_printf(out, count == 1 ? ", which is" : ". It and %u more are", count - 1);
        g_string_append_printf(out, " beyond %s.", noise);
    } else {
        g_string_append_printf(out, "No entry changed beyond %s.", noise);
    }
    if (!diff->wall)
        return;
    describe(g_string_append_c(out, ' '), diff->wall, add_name);
    if (!diff->is_exact)
        g_string_append_printf(out, ", which is %s %s",
                               diff_is_beyond_noise(diff->wall) ? "beyond" : "within", noise);
    g_string_append_c(out, '.');
}

static void add_note(GString *out, const DiffNote *note, NameWriter add_name)
{
    const char *place = note->name ? strstr(note->text, "%s") : NULL;
    g_string_append_len(out, note->text, place ? place - note->text : -1);
    if (!place)
        return;
    add_name(out, note->name);
    g_string_append(out, place + 2);
}

/* A line for each of the first few entries that fail the check, and one for the rest. */
static GStrv list_failures(const Comparison *comparison, NameWriter add_name)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GString) line = g_string_new(NULL);
    guint count = 0;
    foreach(const DiffEntry, entry, comparison->diff->entries)
    {
        if (comparison->fail_over < 0 ||
            !diff_fails(comparison->diff, entry, comparison->fail_over) ||
            (entry != comparison->diff->wall && ++count > FAILURES_SHOWN))
            continue;
        describe(g_string_truncate(line, 0), entry, add_name);
        if (entry->moved > 0.01 * diff_change(entry)) {
            add_amount(g_string_append(line, "; other entries gave up only "), entry, entry->moved);
            g_string_append(line, " of that");
        }
        g_strv_builder_add(lines, line->str);
    }
    g_string_printf(line, "%u more", count - FAILURES_SHOWN);
    if (count > FAILURES_SHOWN)
        g_strv_builder_add(lines, line->str);
    return g_strv_builder_end(lines);
}

/* A line for each of the first few runs that fail the check whatever their times. */
static GStrv list_bad_runs(const Comparison *comparison, NameWriter add_name)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GString) line = g_string_new(NULL);
    guint count = 0;
    for (Side side = 0; side < SIDE_COUNT && comparison->fail_over >= 0; side++) {
        for (guint i = 0; i < comparison->diff->runs[side]->len; i++) {
            const DiffRun *run = comparison->diff->runs[side]->pdata[i];
            gboolean is_partial = lacks_have(run->lacks, LACK_PARTIAL);
            if (!(is_partial || (side == SIDE_NEW && diff_ended_worse(comparison->diff, run))) ||
                ++count > FAILURES_SHOWN)
                continue;
            add_name(g_string_truncate(line, 0), run->path);
            g_autofree char *ending = ending_describe(run->exit_status);
            if (is_partial)
                g_string_append(line, " is partial, so its times say nothing of a whole run");
            else
                g_string_append_printf(line, " ended worse than the old side: the program %s",
                                       ending);
            g_strv_builder_add(lines, line->str);
        }
    }
    g_string_printf(line, "%u more runs are partial or ended worse", count - FAILURES_SHOWN);
    if (count > FAILURES_SHOWN)
        g_strv_builder_add(lines, line->str);
    return g_strv_builder_end(lines);
}

/* Why an entry that reads "slower" passes the check. FALSE if there is none. */
static gboolean add_moved_work(GString *out, const Comparison *comparison, NameWriter add_name)
{
    guint count = 0;
    if (comparison->fail_over < 0)
        return FALSE;
    foreach(const DiffEntry, entry, comparison->diff->entries)
    {
        if (!diff_is_slower(comparison->diff, entry, comparison->fail_over) ||
            diff_fails(comparison->diff, entry, comparison->fail_over) || count++)
            continue;
        g_string_append_printf(out, "%s ", entry->family->source->kind);
        add_name(out, entry->name);
    }
    if (count > 1)
        g_string_append_printf(out, " and %u more", count - 1);
    if (count)
        g_string_append_printf(out,
                               " took over time that other entries gave up, as after renaming, "
                               "inlining or splitting, and so %s not fail the check.",
                               count > 1 ? "do" : "does");
    return count > 0;
}

gboolean comparison_tell_failures(const Comparison *comparison)
{
    g_auto(GStrv) bad_runs = list_bad_runs(comparison, add_plain_name);
    for (char **line = bad_runs; *line; line++)
        message("the check fails: %s", *line);
    g_auto(GStrv) lines = list_failures(comparison, prose_add_name);
    for (char **line = lines; *line; line++)
        message("slower by over %g%%: %s", comparison->fail_over, *line);
    return bad_runs[0] || lines[0];
}

static gboolean print_for_reading(const Comparison *comparison, Output *output, gboolean quiet,
                                  GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!quiet) {
        add_sides(text, comparison, add_plain_name);
        print_paragraph("", text->str);
        add_outcome(g_string_truncate(text, 0), comparison->diff, prose_add_name);
        print_paragraph("", text->str);
    }
    OutputHeading heading = {comparison->paths[SIDE_NEW], "diff", NULL, ROWS_SHOWN,
                             "add --format csv"};
    gboolean is_first = TRUE;
    for (int of_times = TRUE; of_times >= FALSE; of_times--) {
        g_autoptr(Table) table = short_table(comparison->diff, of_times);
        if (!table->row_count)
            continue;
        fputs(is_first && !quiet ? "\n" : "", stdout);
        is_first = FALSE;
        if (!output_table(output, &heading, table, error))
            return FALSE;
    }
    return TRUE;
}

static void print_note(const char *text, gboolean is_for_reading, gboolean is_first)
{
    if (is_for_reading && is_first)
        putchar('\n');
    if (is_for_reading)
        print_paragraph("", text);
    else
        message("%s", text);
}

gboolean comparison_print(const Comparison *comparison, const OutputOptions *options,
                          GError **error)
{
    g_autoptr(Output) output = output_new(options, FALSE, error);
    if (!output)
        return FALSE;
    g_autoptr(Array) lacks = diff_lacks(comparison->diff);
    output_tell_lacks(output, lacks);
    gboolean is_for_reading = output_is_for_reading(output);
    if (is_for_reading ? !print_for_reading(comparison, output, options->quiet, error)
                       : !print_whole(comparison, output, error))
        return FALSE;
    const Array *notes = comparison->diff->notes;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < notes->len && !options->quiet; i++) {
        add_note(g_string_truncate(text, 0), &array_index(notes, DiffNote, i), add_plain_name);
        print_note(text->str, is_for_reading, i == 0);
    }
    if (!options->quiet && add_moved_work(g_string_truncate(text, 0), comparison, prose_add_name))
        print_note(text->str, is_for_reading, !notes->len);
    return TRUE;
}

GStrv comparison_sentences(const Comparison *comparison)
{
    g_autoptr(Array) lacks = diff_lacks(comparison->diff);
    g_auto(GStrv) warnings = lacks_describe(lacks);
    g_autoptr(GStrvBuilder) sentences = g_strv_builder_new();
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **warning = warnings; *warning; warning++) {
        g_string_printf(text, "Warning: %s.", *warning);
        g_strv_builder_add(sentences, text->str);
    }
    add_sides(g_string_truncate(text, 0), comparison, add_plain_name);
    add_outcome(g_string_append_c(text, ' '), comparison->diff, prose_add_name);
    g_strv_builder_add(sentences, text->str);
    foreach(const DiffNote, note, comparison->diff->notes)
    {
        add_note(g_string_truncate(text, 0), note, add_plain_name);
        g_strv_builder_add(sentences, text->str);
    }
    return g_strv_builder_end(sentences);
}

static void add_markdown_row(GString *out, const DiffEntry *entry)
{
    g_string_append_printf(out, "| %s | ", entry->family->source->kind);
    add_markdown_name(out, entry->name);
    add_amount(g_string_append(out, " | "), entry, entry->sides[SIDE_OLD].mean);
    add_amount(g_string_append(out, " | "), entry, entry->sides[SIDE_NEW].mean);
    add_amount(g_string_append(out, diff_change(entry) > 0 ? " | +" : " | "), entry,
               diff_change(entry));
    add_amount(g_string_append(out, " \u00b1 "), entry, entry->margin);
    if (entry->family->unit)
        add_markdown_name(g_string_append_c(out, ' '), entry->family->unit);
    add_relative_change(g_string_append(out, " | "), entry);
    g_string_append_printf(out, diff_is_beyond_noise(entry) ? " | **%s** |\n" : " | %s |\n",
                           diff_verdict(entry));
}

static void add_markdown_table(GString *out, const Diff *diff, gboolean of_times)
{
    guint count = 0;
    foreach(const DiffEntry, entry, diff->entries)
    {
        if (!is_listed(diff, entry, of_times) || ++count > ROWS_SHOWN)
            continue;
        if (count == 1)
            g_string_append(out, "\n| Kind | Name | Old | New | Change | % | Verdict |\n"
                                 "|---|---|--:|--:|--:|--:|---|\n");
        add_markdown_row(out, entry);
    }
    if (count > ROWS_SHOWN)
        g_string_append_printf(out, "\nLeft out: %u more.\n", count - ROWS_SHOWN);
}

static void add_markdown_lacks(GString *out, const Diff *diff)
{
    g_autoptr(Array) lacks = diff_lacks(diff);
    g_auto(GStrv) lines = lacks_describe(lacks);
    for (char **line = lines; *line; line++) {
        add_code_span(g_string_append(out, "**Warning:** "), *line, G_MAXLONG);
        g_string_append(out, "\n\n");
    }
}

static void add_markdown_check(GString *out, const Comparison *comparison)
{
    g_auto(GStrv) bad_runs = list_bad_runs(comparison, add_markdown_name);
    if (bad_runs[0])
        g_string_append(out, "\n**Failed.** Not every run can be trusted:\n\n");
    for (char **line = bad_runs; *line; line++)
        g_string_append_printf(out, "- %s\n", *line);
    g_auto(GStrv) failures = list_failures(comparison, add_markdown_name);
    if (failures[0])
        g_string_append_printf(out, "\n**Failed.** Slower by over %g%%:\n\n",
                               comparison->fail_over);
    else if (!bad_runs[0])
        g_string_append_printf(out, "\n**Passed** the limit of %g%%.\n", comparison->fail_over);
    for (char **line = failures; *line; line++)
        g_string_append_printf(out, "- %s\n", *line);
    g_autoptr(GString) moved = g_string_new(NULL);
    if (add_moved_work(moved, comparison, add_markdown_name))
        g_string_append_printf(out, "\n%s\n", moved->str);
}

char *comparison_markdown(const Comparison *comparison)
{
    const Diff *diff = comparison->diff;
    GString *out = g_string_new("### Performance comparison\n\n");
    add_markdown_lacks(out, diff);
    add_sides(out, comparison, add_markdown_name);
    add_outcome(g_string_append(out, "\n\n"), diff, add_markdown_name);
    g_string_append_c(out, '\n');
    if (comparison->fail_over >= 0)
        add_markdown_check(out, comparison);
    add_markdown_table(out, diff, TRUE);
    add_markdown_table(out, diff, FALSE);
    foreach(const DiffNote, note, diff->notes)
    {
        add_note(g_string_append_c(out, '\n'), note, add_markdown_name);
        g_string_append_c(out, '\n');
    }
    return g_string_free(out, FALSE);
}
