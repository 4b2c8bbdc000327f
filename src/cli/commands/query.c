#include <string.h>
#include <unistd.h>

#include "analysis/sql/script.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/print/lacks_text.h"
#include "cli/print/output.h"

static char *read_standard_input(GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, stdin));)
        g_string_append_len(sql, block, (gssize)size);
    if (ferror(stdin))
        set_errno_error(error, "cannot read standard input");
    else if (!g_utf8_validate_len(sql->str, sql->len, NULL))
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED,
                    "standard input is not UTF-8 text; save the SQL as UTF-8");
    else
        return g_string_free(g_steal_pointer(&sql), FALSE);
    return NULL;
}

static gboolean print_results(Report *report, const char *sql, const OutputOptions *options,
                              GError **error)
{
    if (!options->quiet)
        progress_follow_command();
    g_autoptr(Script) script = script_new(report, sql, error);
    if (!script)
        return FALSE;
    if (!script_next_result(script, error))
        return !*error && fail_usage(error, "the SQL has no statement that gives a result");

    gboolean several = script_has_more(script);
    g_autoptr(Output) output = output_new(options, several, error);
    unsigned number = 0;
    do {
        g_autofree char *name = several ? g_strdup_printf("query%u", ++number) : g_strdup("query");
        if (!output || !output_begin(output, &(OutputHeading){report_path(report), name}, error))
            return FALSE;
        g_autoptr(Table) rest = script_read_result(script, output_drain(output), error);
        if (!rest || !output_end(output, rest, error))
            return FALSE;
    } while (script_next_result(script, error));
    return !*error;
}

typedef struct {
    OutputOptions output;
} Options;

static const Flag flags[] = {
    {"timeunit", 0, FLAG_TEXT, OPTION(output.time_unit)},
    FLAG_GROUP_AT(OPTION(output), output_flags),
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv operands = call->operands;
    guint count = g_strv_length(operands);
    if (count == 0 || count > 2 || (count == 1 && isatty(STDIN_FILENO)))
        return fail_usage(error, "query takes a report and its SQL in quotes, as in: %s",
                          call->command->example);
    if (options->output.time_unit)
        return fail_usage(error, "a query prints numbers as they are; divide times in the SQL, "
                                 "in place of --timeunit");

    g_autoptr(Report) report = report_open(operands[0], error);
    if (!report)
        return FALSE;
    /* Scripts read a result in any format, so stdout holds nothing else. */
    tell_lacks(report_lacks(report), FALSE);
    gboolean is_piped = count == 1 || strcmp(operands[1], "-") == 0;
    g_autofree char *sql = is_piped ? read_standard_input(error) : g_strdup(operands[1]);
    return sql && print_results(report, sql, &options->output, error);
}

const Command query_command = {
    .name = "query",
    .operands = "FILE [SQL]",
    .summary = "Run read-only SQL on a report, from an argument or standard input",
    .example = "weft query report1.sqlite "
               "'SELECT string(nameId), median(end - start) FROM OSRT_API GROUP BY 1'",
    .flags = flags,
    COMMAND_OPTIONS(Options, OUTPUT_OPTIONS_INIT),
    .run = run,
};
