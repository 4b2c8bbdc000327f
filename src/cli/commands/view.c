#include <glib/gstdio.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/commands/view_answers.h"
#include "cli/flags/filter_flags.h"
#include "cli/flags/flags.h"
#include "cli/print/lacks_text.h"
#include "model/stacks/source_files.h"
#include "server/server.h"

enum {
    BROWSER_START_SECONDS = 60,
    LARGE_ALLOCATION = 256 * 1024,
};

static void restore_signals(void *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
}

/*
 * Any user can read a command line, so the browser is given a private file that leads on to the
 * URL. Returns that file's path.
 */
static char *open_browser(const char *url, sigset_t *usual_mask)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *page =
        g_strdup_printf("<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">", url);
    char *path = NULL;
    int file = g_file_open_tmp("weft-view-XXXXXX.html", &path, &error);
    if (file < 0 || !g_close(file, &error) ||
        !g_file_set_contents_full(path, page, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error) ||
        !g_spawn_async(NULL, (char *[]){"xdg-open", path, NULL}, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, restore_signals,
                       usual_mask, NULL, &error))
        message("cannot open a browser: %s", error->message);
    return path;
}

static gboolean serve(Report *report, Answers answers, guint16 port, gboolean wants_browser,
                      GError **error)
{
    /* Before any thread starts, so that all inherit the mask and only sigwait sees these. */
    sigset_t ending, usual_mask;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, &usual_mask);

    tell_lacks(report_lacks(report), FALSE);
    g_autoptr(Server) server = server_start(report, answers, port, error);
    if (!server)
        return FALSE;
    puts(server_url(server));
    if (fflush(stdout) != 0)
        return fail_errno(error, "cannot write to standard output");
    message("serving %s; Ctrl-C stops it", report_path(report));

    /* With no display, xdg-open would start a text browser on this terminal. */
    gboolean has_display = g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY");
    g_autofree char *redirect =
        wants_browser && has_display ? open_browser(server_url(server), &usual_mask) : NULL;
    /* The page goes once a browser has had time to read it, since we may be killed later. */
    gboolean has_ended =
        redirect && TEMP_FAILURE_RETRY(
                        sigtimedwait(&ending, NULL, &(struct timespec){BROWSER_START_SECONDS})) > 0;
    if (redirect)
        unlink(redirect);
    if (!has_ended)
        sigwait(&ending, &(int){0});
    /* Nobody wants that work now, and a file of the cache has no name until it is whole. */
    if (server_is_busy(server))
        _exit(EXIT_SUCCESS);
    restore_signals(&usual_mask);
    return TRUE;
}

typedef struct {
    guint64 port;
    gboolean no_browser;
    GStrv folders;
    Filter filter;
} Options;

static const Flag flags[] = {
    {"port", 0, FLAG_COUNT, OPTION(port), "N",
     "Listen on this port of 127.0.0.1 (0, the default, picks one)"},
    {"no-browser", 0, FLAG_SWITCH, OPTION(no_browser), NULL, "Only print the URL"},
    {"source-dir", 0, FLAG_REPEATED, OPTION(folders), "FOLDER",
     "Where else to look for source files; may repeat"},
    FRAMES_FLAG(OPTION(filter.frames)),
    EVENT_FLAG(OPTION(filter.event)),
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv files = call->operands;
    if (!source_files_search_in((const char *const *)options->folders, error))
        return FALSE;
    if (!*files || g_strv_length(files) > SIDE_COUNT)
        return fail_usage(error, "view takes one report, or an old and a new one, as in: %s",
                          call->command->example);
    if (options->port > G_MAXUINT16)
        return fail_usage(error, "--port must be at most %d", G_MAXUINT16);

    /* glibc would raise this as large blocks are freed, and then keep their memory for good. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    g_autoptr(Runs) runs = files[1] ? runs_list(files, &options->filter, error) : NULL;
    json_auto_t *diff = runs ? answer_diff(runs, error) : NULL;
    if (files[1] && !diff)
        return FALSE;
    const char *shown =
        runs ? array_index(runs->inputs, RunInput, runs->inputs->len - 1).path : files[0];
    g_autoptr(Report) report = filter_open(&options->filter, shown, &(TimeWindow){0}, error);
    return report &&
           serve(report, (Answers){answer_why, diff}, options->port, !options->no_browser, error);
}

const Command view_command = {
    .name = "view",
    .operands = "[OLD] FILE",
    .summary = "Show a report as a timeline in the browser, and what changed since an older one",
    .example = "weft view --port 8000 --no-browser report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, 0),
    .run = run,
};
