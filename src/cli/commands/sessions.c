/* The commands that drive a session. `launch`, which begins one, is with `profile`. */
#include <sys/stat.h>

#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/commands/stats.h"
#include "cli/flags/nsys_flags.h"
#include "cli/flags/session_flags.h"
#include "cli/print/output.h"
#include "record/control/socket.h"
#include "record/core/clock.h"
#include "record/core/run_files.h"

enum {
    PATIENCE_FOR_STATE_MS = 5000,
};

typedef struct {
    char *session, *output, *kill;
    gboolean overwrite, prints_stats;
    char *source_setting; /* nsys takes some here that weft takes at the launch */
    GStrv exports;
    GPtrArray *unsupported;
    OutputOptions table;
} Options;

#define SESSION_FLAG \
    { \
        "session", 0, FLAG_TEXT, OPTION(session), "NAME", "The session, if there are several" \
    }

static const Flag session_only[] = {SESSION_FLAG, {0}};

static const Flag report_flags[] = {
    SESSION_FLAG,
    {"output", 'o', FLAG_TEXT, OPTION(output), "NAME", "The report (report1, report2...)"},
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(overwrite), NULL, "Replace it if it exists"},
    {"stats", 0, FLAG_BOOL, OPTION(prints_stats), NULL, "Print the summaries once it is written"},
    {0},
};

static const Flag start_flags[] = {
    FLAG_GROUP_AT(0, report_flags),
    {"sample", 's', FLAG_TEXT, OPTION(source_setting)},
    {"cpuctxsw", 0, FLAG_TEXT, OPTION(source_setting)},
    {"backtrace", 'b', FLAG_TEXT, OPTION(source_setting)},
    {"sampling-frequency", 0, FLAG_TEXT, OPTION(source_setting)},
    {"export", 0, FLAG_LIST, OPTION(exports)},
    FLAG_GROUP_AT(OPTION(unsupported), nsys_profile_flags),
    {0},
};

static const Flag shutdown_flags[] = {
    SESSION_FLAG,
    {"kill", 0, FLAG_TEXT, OPTION(kill), "sigterm|sigkill|none", "What ends the program (sigterm)"},
    {0},
};

static char *find_session(const char *wanted, GError **error)
{
    g_auto(GStrv) names = control_list(error);
    if (!names)
        return NULL;
    if (wanted ? g_strv_contains((const char *const *)names, wanted) : g_strv_length(names) == 1)
        return g_strdup(wanted ?: *names);
    g_autofree char *list = g_strjoinv(", ", names);
    if (wanted && *names)
        (void)fail_with(error, "you have no session called '%s', only %s", wanted, list);
    else if (wanted)
        (void)fail_with(error,
                        "you have no session called '%s': its program has ended, or 'weft launch "
                        "--session-new %s PROGRAM' has yet to begin it",
                        wanted, wanted);
    else if (*names)
        (void)fail_usage(error, "say with --session which of your sessions is meant: %s", list);
    else
        (void)fail_with(error, "you have no session; 'weft launch PROGRAM' begins one");
    return NULL;
}

/* The session may have another working folder, and a looser umask. */
static gboolean name_report(const Options *options, Request *request, GError **error)
{
    g_autofree char *path = run_files_report_path(options->output, error);
    if (!path)
        return FALSE;
    g_autofree char *here = g_get_current_dir();
    g_autofree char *absolute = g_build_filename(g_path_is_absolute(path) ? "" : here, path, NULL);
    umask(request->umask = umask(0));
    request->overwrite = options->overwrite;
    request->prints_stats = options->prints_stats;
    return g_strlcpy(request->report_path, absolute, sizeof request->report_path) <
               sizeof request->report_path ||
           fail_with(error, "the report's path is too long");
}

static gboolean ask(const Invocation *call, Request *request, GError **error)
{
    const Options *options = call->options;
    if (*call->operands)
        return fail_usage(error, "%s takes only flags, as in: %s", call->command->name,
                          call->command->example);
    g_autofree char *name = find_session(options->session, error);
    Reply reply;
    if (!name || !control_call(name, request, 0, &reply, error))
        return FALSE;
    if (reply.has_failed)
        return fail_with(error, "%s", reply.text);
    g_auto(GStrv) notes = g_strsplit(reply.text, "\n", -1);
    for (GStrv note = notes; *note && **note; note++)
        message("%s", *note);
    if (request->kind == REQUEST_START)
        message("recording; 'weft stop --session %s' writes %s", name, request->report_path);
    else if (request->kind == REQUEST_CANCEL)
        message("discarded the recording; the program runs on");
    else if (request->kind == REQUEST_SHUTDOWN && !*reply.report_path)
        message("session '%s' has ended; it was not recording", name);
    if (!*reply.report_path)
        return TRUE;
    message("wrote %s", reply.report_path);
    return !(reply.prints_stats || options->prints_stats) ||
           stats_print_summaries(reply.report_path, error);
}

static gboolean run_start(Invocation *call, GError **error)
{
    const Options *options = call->options;
    if (options->unsupported)
        print_notes(options->unsupported);
    if (options->source_setting)
        message("what is sampled is settled by the flags of 'weft launch', so those of 'weft "
                "start' have no effect");
    Request request = {.kind = REQUEST_START};
    return name_report(options, &request, error) && ask(call, &request, error);
}

static gboolean run_snapshot(Invocation *call, GError **error)
{
    Request request = {.kind = REQUEST_SNAPSHOT};
    return name_report(call->options, &request, error) && ask(call, &request, error);
}

static gboolean run_stop(Invocation *call, GError **error)
{
    return ask(call, &(Request){.kind = REQUEST_STOP}, error);
}

static gboolean run_cancel(Invocation *call, GError **error)
{
    return ask(call, &(Request){.kind = REQUEST_CANCEL}, error);
}

static gboolean run_shutdown(Invocation *call, GError **error)
{
    Request request = {.kind = REQUEST_SHUTDOWN};
    return kill_flag_read(((const Options *)call->options)->kill, &request.kill_signal, error) &&
           ask(call, &request, error);
}

static void add_session(Table *table, const char *name)
{
    Reply reply;
    g_autoptr(GError) error = NULL;
    if (!control_call(name, &(Request){.kind = REQUEST_STATE}, PATIENCE_FOR_STATE_MS, &reply,
                      &error) ||
        reply.has_failed) {
        if (error)
            message("%s", error->message);
        TABLE_ADD(table, value_text(name), value_text("unknown"), {0}, {0}, {0}, {0}, {0});
        return;
    }
    TABLE_ADD(table, value_text(name),
              value_text(reply.is_recording   ? "recording"
                         : *reply.report_path ? "waiting"
                                              : "idle"),
              value_int(reply.pid), value_int(reply.age_ns / SECOND),
              reply.keep_last_ns ? value_real((double)reply.keep_last_ns / SECOND) : (Value){0},
              value_text(*reply.report_path ? reply.report_path : NULL), value_text(reply.text));
}

static const Flag list_flags[] = {
    {"format", 'f', FLAG_CHOICE, OPTION(table.format), TABLE_FORMAT_NAMES,
     "How to print the list (column)"},
    {0},
};

static gboolean run_sessions(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv operands = call->operands;
    if (*operands && (operands[1] || !g_str_equal(*operands, "list")))
        return fail_usage(error, "sessions takes only the word 'list'");
    g_auto(GStrv) names = control_list(error);
    g_autoptr(Output) output = names ? output_new(&options->table, FALSE, error) : NULL;
    if (!output)
        return FALSE;
    if (!*names && output_is_for_reading(output)) {
        message("you have no session; 'weft launch PROGRAM' begins one");
        return TRUE;
    }
    g_autoptr(Table) table = table_new((TableColumn[]){{"Name"},
                                                       {"State"},
                                                       {"PID", COLUMN_ID},
                                                       {"Age (s)", COLUMN_COUNT},
                                                       {"Keeps (s)", COLUMN_COUNT},
                                                       {"Report"},
                                                       {"Command"},
                                                       {0}});
    for (GStrv name = names; *name; name++)
        add_session(table, *name);
    return output_table(output, &(OutputHeading){.name = "sessions"}, table, error);
}

#define SESSION_COMMAND(word, its_flags, its_summary, its_example) \
    const Command word##_command = { \
        .name = #word, \
        .operands = "", \
        .summary = (its_summary), \
        .example = (its_example), \
        .flags = (its_flags), \
        COMMAND_OPTIONS(Options, 0), \
        .run = run_##word, \
    }

SESSION_COMMAND(start, start_flags, "Begin recording in a session",
                "weft start --session db -o slow");
SESSION_COMMAND(stop, session_only, "Stop that recording and write its report; the program runs on",
                "weft stop --session db");
SESSION_COMMAND(cancel, session_only, "Stop that recording and discard it",
                "weft cancel --session db");
SESSION_COMMAND(snapshot, report_flags,
                "Write what a session holds as a report, while it goes on recording",
                "weft snapshot --session db -o now");
SESSION_COMMAND(shutdown, shutdown_flags,
                "End a session and its program, after writing any recording",
                "weft shutdown --session db");

const Command sessions_command = {
    .name = "sessions",
    .operands = "[list]",
    .summary = "List your sessions",
    .example = "weft sessions list",
    .flags = list_flags,
    COMMAND_OPTIONS(Options, .table = OUTPUT_OPTIONS_INIT),
    .run = run_sessions,
};
