#include "cli/flags/pid_flag.h"

#include "base/error.h"

static gboolean add_pid(Array *pids, const char *word, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(word, 10, 1, G_MAXINT32, &number, NULL))
        return fail_usage(error, "'%s' is not a process id; 'pgrep -d, NAME' lists those of a name",
                          word);
    for (guint i = 0; i < pids->len; i++) {
        if (array_index(pids, guint32, i) == number)
            return TRUE;
    }
    array_append(pids, &(guint32){number}, 1);
    return TRUE;
}

Array *pids_parse(char *const *words, GError **error)
{
    g_autoptr(Array) pids = array_new(sizeof(guint32));
    for (; *words; words++) {
        /* As pgrep and pidof print them. */
        g_auto(GStrv) parts = g_strsplit_set(*words, ", \n", -1);
        for (GStrv part = parts; *part; part++) {
            if (**part && !add_pid(pids, *part, error))
                return NULL;
        }
    }
    if (pids->len)
        return g_steal_pointer(&pids);
    (void)fail_usage(error, "no process id was given");
    return NULL;
}

gboolean pid_flag_read(char *const *words, gboolean asked_for_traces, RecordOptions *options,
                       GError **error)
{
    if (*options->command)
        return fail_usage(error, "give either --pid or a program to run, not both");
    const char *flag = window_has_capture_range(&options->window) ? "--capture-range"
                       : options->sampler == SAMPLER_TIMER        ? "--sampler timer"
                       : options->capture_output                  ? "--capture-output"
                       : options->session.triggers                ? "--snapshot-when"
                       : options->pytorch                         ? "--pytorch"
                       : *options->variables                      ? "--env-var"
                                                                  : NULL;
    if (flag)
        return fail_usage(error, "%s needs weft to launch the program, so it cannot go with --pid",
                          flag);
    if (asked_for_traces && options->traces->len)
        g_ptr_array_add(options->warnings,
                        g_strdup("--trace has no effect with --pid, which loads nothing into the "
                                 "program; long waits are recorded from outside"));
    g_ptr_array_set_size(options->traces, 0);
    options->command = NULL;
    options->kill_signal = 0;
    options->pids = pids_parse(words, error);
    return options->pids != NULL;
}
