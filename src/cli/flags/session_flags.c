#include "cli/flags/session_flags.h"

#include <signal.h>

#include "base/error.h"
#include "base/threads.h"
#include "model/window.h"
#include "record/control/socket.h"

#define LEAST_KEPT_SECONDS 0.1
#define MOST_KEPT_SECONDS 1e9

const Flag session_flags[] = {
    {"session-new", 0, FLAG_TEXT, offsetof(SessionFlags, name), "NAME",
     "The name by which start, stop and snapshot reach this recording"},
    {"keep-last", 0, FLAG_NUMBER, offsetof(SessionFlags, keep_last), "SECONDS",
     "Keep only the last so many seconds, however long it runs"},
    {"snapshot-when", 0, FLAG_REPEATED, offsetof(SessionFlags, triggers), "'RANGE>TIME'",
     "Write those as NAME.1.sqlite... when that NVTX range runs longer, at most once a second"},
    {"snapshot-limit", 0, FLAG_COUNT, offsetof(SessionFlags, snapshot_limit), "COUNT",
     "How many snapshots that may trigger (10)"},
    {0},
};

static void clear_rule(void *rule)
{
    g_free(((TriggerRule *)rule)->range);
}

static gboolean add_rule(Array *rules, char *text, GError **error)
{
    const char *sign = strrchr(text, '>');
    g_autofree char *range = g_strstrip(g_strndup(text, sign ? (size_t)(sign - text) : 0));
    g_autofree char *length = g_strstrip(g_strdup(sign ? sign + 1 : ""));
    g_autofree char *stretch = g_strconcat(length, "/", NULL);
    TimeWindow from;
    /* A bare number would be nanoseconds, which nobody means. */
    if (!*range || !g_str_has_suffix(length, "s") || !window_parse(stretch, &from, NULL) ||
        from.start < 0)
        return fail_usage(error,
                          "--snapshot-when takes a range and a time with its unit, in quotes, as "
                          "in 'request>200ms', not '%s'",
                          text);
    TriggerRule rule = {text, g_steal_pointer(&range), from.start};
    array_add(rules, rule);
    return TRUE;
}

gboolean session_flags_read(const SessionFlags *given, RecordOptions *options, GError **error)
{
    SessionOptions *session = &options->session;
    *session = (SessionOptions){given->name, .snapshot_limit = given->snapshot_limit};
    if (given->name && !control_check_name(given->name, error))
        return FALSE;
    if (given->keep_last >= 0 && given->keep_last < LEAST_KEPT_SECONDS)
        return fail_usage(error, "--keep-last takes at least %g seconds", LEAST_KEPT_SECONDS);
    session->keep_last_ns = (gint64)(CLAMP(given->keep_last, 0, MOST_KEPT_SECONDS) * SECOND);
    if (!given->triggers)
        return TRUE;
    session->triggers = array_new(sizeof(TriggerRule));
    array_set_clear_func(session->triggers, clear_rule);
    for (GStrv text = given->triggers; *text; text++) {
        if (!add_rule(session->triggers, *text, error))
            return FALSE;
    }
    g_ptr_array_add(options->traces, g_strdup("nvtx"));
    return session->keep_last_ns ||
           fail_usage(error, "--snapshot-when needs --keep-last SECONDS, which says how much a "
                             "snapshot holds");
}

gboolean kill_flag_read(const char *text, int *number, GError **error)
{
    guint64 given = 0;
    if (!text || g_ascii_strcasecmp(text, "sigterm") == 0)
        *number = SIGTERM;
    else if (g_ascii_strcasecmp(text, "sigkill") == 0)
        *number = SIGKILL;
    else if (g_ascii_strcasecmp(text, "none") == 0 ||
             g_ascii_string_to_unsigned(text, 10, 0, NSIG - 1, &given, NULL))
        *number = (int)given;
    else
        return fail_usage(error, "--kill takes sigterm, sigkill, none or a number, not '%s'", text);
    return TRUE;
}
