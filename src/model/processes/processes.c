#include "model/processes/processes.h"

#include <string.h>

#include "base/command_line.h"
#include "base/containers/arrays.h"
#include "base/launch_rank.h"
#include "model/names.h"
#include "model/processes/command_label.h"
#include "model/processes/lives.h"
#include "report/read/scan.h"

enum {
    KERNEL_NAME_BYTES = 15,
};

typedef struct {
    const char *command;
    const char *label; /* made on first use */
    gint64 peak_rss;
    gint64 rank;
    int rank_precedence;
} Process;

typedef struct {
    KeySet keys;
    Array *processes;
    int rank_precedence; /* the greatest of any */
} Processes;

static Process *add_process(Processes *all, gint64 global_id)
{
    return array_slot(all->processes,
                      key_set_add(&all->keys, KEY_OF(global_id_process(global_id))));
}

static void set_rank(Processes *all, gint64 global_id, LaunchRank given)
{
    Process *process = add_process(all, global_id);
    process->rank = given.rank;
    process->rank_precedence = launch_rank_precedence(given.variable);
    all->rank_precedence = MAX(all->rank_precedence, process->rank_precedence);
}

/* What a recording's settings say of the program that was launched. */
typedef struct {
    gint64 input; /* in a merged report */
    gint64 pid;   /* 0 if they do not say */
    GPtrArray *words, *environment;
} Launch;

/* Nsight has a row for each word, and weft one for them all. */
static Array *read_launches(Report *report, const char *table)
{
    Array *launches = array_new(sizeof(Launch));
    g_autoptr(Scan) scan = scan_new(report, table, "name, value, inputId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *name = row[0].text ?: "", *value = row[1].text ?: "";
        const char *key = g_str_has_prefix(name, "PROCESS_") ? strchr(name, ':') ?: "" : "";
        if (g_str_equal(name, "COMMAND") || g_str_equal(key, ":COMMAND")) {
            Launch launch = {row[2].integer, 0, g_ptr_array_new_null_terminated(1, g_free, TRUE),
                             g_ptr_array_new_null_terminated(1, g_free, TRUE)};
            g_ptr_array_add(launch.words, g_strdup(value));
            array_add(launches, launch);
        }
        Launch *launch = launches->len ? &array_index(launches, Launch, launches->len - 1) : NULL;
        if (launch && g_str_has_prefix(key, ":ARGUMENT_"))
            g_ptr_array_add(launch->words, g_strdup(value));
        else if (launch && g_str_equal(key, ":ENVIRONMENT_VARIABLE"))
            g_ptr_array_add(launch->environment, g_strdup(value));
        else if (launch && g_str_equal(key, ":PID"))
            launch->pid = g_ascii_strtoll(value, NULL, 10);
    }
    return launches;
}

static gboolean was_recorded(Report *report, gint64 process)
{
    foreach(const ThreadLife, life, report_thread_lives(report))
    {
        if (global_id_process(life->thread) == process)
            return TRUE;
    }
    return FALSE;
}

/* Without a pid it is the only recorded process of that name, if there is just one; otherwise 0. */
static gint64 launched_process(Report *report, const Launch *launch, const char *command,
                               gboolean is_merged)
{
    g_auto(GStrv) words = command_line_split(command);
    g_autofree char *program = g_path_get_basename(*words ?: "");
    g_autoptr(Scan) scan =
        is_merged ? scan_new(report, "WEFT_INPUT_PROCESSES", "globalPid, originalPid, inputId")
                  : scan_new(report, "PROCESSES", "globalPid, pid, inputId");
    gint64 found = 0;
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *name = report_process_name(report, row[0].integer) ?: "";
        if (row[2].integer != launch->input ||
            (launch->pid ? launch->pid != row[1].integer
                         : strncmp(name, program, KERNEL_NAME_BYTES) != 0))
            continue;
        /* An export lists all of the host's processes. */
        if (!found || !was_recorded(report, found))
            found = row[0].integer;
        else if (was_recorded(report, row[0].integer))
            return 0;
    }
    return found;
}

static void add_launches(Report *report, Processes *all)
{
    gboolean is_merged = report_has_rows(report, "WEFT_INPUT_SETTINGS");
    g_autoptr(Array) launches =
        read_launches(report, is_merged ? "WEFT_INPUT_SETTINGS" : "META_DATA_CAPTURE");
    for (guint i = 0; i < launches->len; i++) {
        const Launch *launch = &array_index(launches, Launch, i);
        g_autofree char *command = command_line_join((const char *const *)launch->words->pdata);
        gint64 id = *command ? launched_process(report, launch, command, is_merged) : 0;
        if (id && !add_process(all, id)->command)
            add_process(all, id)->command = report_intern(report, command);
        if (id)
            set_rank(all, id, launch_rank_of((const char *const *)launch->environment->pdata));
        g_ptr_array_unref(launch->words);
        g_ptr_array_unref(launch->environment);
    }
}

static void *load_processes(Report *report)
{
    Processes *all = g_new0(Processes, 1);
    all->processes = array_new(sizeof(Process));
    g_autoptr(Scan) commands = scan_new(report, "WEFT_COMMANDS", "globalPid, command");
    for (const ScanValue *row; (row = scan_next(commands));) {
        const char *command = row[1].text;
        add_process(all, row[0].integer)->command =
            command && *command ? report_intern(report, command) : NULL;
    }
    if (!all->processes->len || report_has_rows(report, "WEFT_INPUTS"))
        add_launches(report, all);
    g_autoptr(Scan) facts =
        scan_new(report, "WEFT_PROCESSES", "globalPid, peakRss, rank, rankVariable");
    for (const ScanValue *row; (row = scan_next(facts));) {
        add_process(all, row[0].integer)->peak_rss = MAX(row[1].integer, 0);
        set_rank(all, row[0].integer, (LaunchRank){row[3].text, MAX(row[2].integer, 0)});
    }
    return all;
}

static void free_processes(void *data)
{
    Processes *all = data;
    key_set_clear(&all->keys);
    array_unref(all->processes);
    g_free(all);
}

static const ReportCache cache = {load_processes, free_processes};

static Process *find_process(Report *report, gint64 global_id)
{
    const Processes *all = report_cached(report, &cache);
    guint32 number = key_set_find(&all->keys, KEY_OF(global_id_process(global_id)));
    return number == KEY_ABSENT ? NULL : &array_index(all->processes, Process, number);
}

const char *report_process_command(Report *report, gint64 global_id)
{
    const Process *process = find_process(report, global_id);
    return process ? process->command : NULL;
}

const char *report_process_label(Report *report, gint64 global_id)
{
    Process *process = find_process(report, global_id);
    if (process && process->command) {
        const char *label = g_atomic_pointer_get(&process->label);
        if (!label) {
            g_autofree char *text = command_label(process->command);
            label = report_intern(report, text);
            g_atomic_pointer_set(&process->label, label);
        }
        if (*label)
            return label;
    }
    const char *name = report_process_name(report, global_id);
    return name ? report_intern(report, name)
                : report_intern_printf(report, "process %u", report_pid(report, global_id));
}

gint64 report_process_peak_rss(Report *report, gint64 global_id)
{
    const Process *process = find_process(report, global_id);
    return process ? process->peak_rss : 0;
}

gint64 report_launch_rank(Report *report, gint64 global_id)
{
    const Processes *all = report_cached(report, &cache);
    const Process *process = all->rank_precedence ? find_process(report, global_id) : NULL;
    return process && process->rank_precedence == all->rank_precedence ? process->rank : -1;
}
