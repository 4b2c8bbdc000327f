#include "model/lacks/lacks.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/containers/arrays.h"
#include "model/events/events.h"
#include "model/events/gpu_work.h"
#include "model/lacks/unrecorded.h"
#include "report/enums.h"
#include "report/read/database.h"
#include "report/read/needed_columns.h"
#include "report/read/scan.h"
#include "report/read/time_origin.h"

/* How the builder's diagnostic begins. Reports keep it, so it cannot change. */
#define PARTIAL_PREFIX "this report is partial"
/* Likewise for the recorder's, when it loses CUPTI. */
#define GPU_RECORDS_END_PREFIX "GPU records end "

enum {
    STATUS_SIGNALLED = 128,
    NEWEST_KNOWN_MAJOR = 3,
    LINES_OF_A_KIND = 4,
    LONGEST_DIAGNOSTIC = 300,
};

static const struct {
    const char *name;
    const char *plural; /* to follow "and 3 more" */
} kinds[LACK_KIND_COUNT] = {
    [LACK_PARTIAL] = {"partial", "recordings are partial"},
    [LACK_PROGRAM_FAILED] = {"program failed", "programs did not end well"},
    [LACK_DROPPED_EVENTS] = {"dropped events",
                             "losses of events, which 'weft stats -r diagnostics' lists"},
    [LACK_KERNELS] = {"kernels", "recordings lack kernels"},
    [LACK_UNRECORDED] = {"unrecorded", "imports lack what their formats do not hold"},
    [LACK_NAMES] = {"names", "imports lack the names of functions"},
    [LACK_COLUMN] = {"column", "tables lack columns"},
    [LACK_UNKNOWN_VERSION] = {"unknown version", "exports are of an unknown version"},
    [LACK_STALE_EXPORT] = {"stale export", "exports are older than their captures"},
    [LACK_TIME_ORIGIN] = {"time origin", "exports count their times from elsewhere"},
    [LACK_UNKNOWN_TABLES] = {"unknown tables", "files have tables that weft does not know"},
};

const char *lack_kind_name(LackKind kind)
{
    return kinds[kind].name;
}

static void lack_clear(void *data)
{
    Lack *lack = data;
    g_free(lack->path);
    g_free(lack->input);
    g_free(lack->text);
}

Array *lacks_new(void)
{
    Array *lacks = array_new(sizeof(Lack));
    array_set_clear_func(lacks, lack_clear);
    return lacks;
}

void lacks_add(Array *lacks, const Lack *lack)
{
    Lack copy = {lack->kind, g_strdup(lack->path), g_strdup(lack->input), g_strdup(lack->text)};
    array_add(lacks, copy);
}

void lacks_add_all(Array *lacks, const Array *more)
{
    foreach(const Lack, lack, more) lacks_add(lacks, lack);
}

gboolean lacks_have(const Array *lacks, LackKind kind)
{
    foreach(const Lack, lack, lacks)
    {
        if (lack->kind == kind)
            return TRUE;
    }
    return FALSE;
}

GStrv lacks_describe(const Array *lacks)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GString) line = g_string_new(NULL);
    for (LackKind kind = 0; kind < LACK_KIND_COUNT; kind++) {
        guint count = 0, told = 0;
        foreach(const Lack, lack, lacks) count += lack->kind == kind;
        guint most = count > LINES_OF_A_KIND ? LINES_OF_A_KIND - 1 : count;
        foreach(const Lack, lack, lacks)
        {
            if (lack->kind != kind || told == most)
                continue;
            g_string_assign(line, lack->path);
            if (lack->input)
                g_string_append_printf(line, ", from %s", lack->input);
            g_string_append_printf(line, ": %s", lack->text);
            g_strv_builder_add(lines, line->str);
            told++;
        }
        g_string_printf(line, "and %u more %s", count - told, kinds[kind].plural);
        if (told < count)
            g_strv_builder_add(lines, line->str);
    }
    return g_strv_builder_end(lines);
}

int report_exit_status(Report *report)
{
    gint64 status = g_ascii_strtoll(report_setting(report, "WEFT_EXIT_STATUS") ?: "", NULL, 10);
    return (int)CLAMP(status, G_MININT, G_MAXINT);
}

static const struct {
    const char *name;
    int number;
    Ending ending;
} fatal_signals[] = {
#define FATAL(signal, ending) \
    { \
#signal, signal, ENDING_##ending \
    }
    FATAL(SIGSEGV, CRASHED), FATAL(SIGABRT, CRASHED), FATAL(SIGBUS, CRASHED),
    FATAL(SIGILL, CRASHED),  FATAL(SIGFPE, CRASHED),  FATAL(SIGTRAP, CRASHED),
    FATAL(SIGSYS, CRASHED),  FATAL(SIGHUP, KILLED),   FATAL(SIGINT, KILLED),
    FATAL(SIGQUIT, KILLED),  FATAL(SIGKILL, KILLED),  FATAL(SIGTERM, KILLED),
    FATAL(SIGPIPE, KILLED),  FATAL(SIGALRM, KILLED),  FATAL(SIGUSR1, KILLED),
    FATAL(SIGUSR2, KILLED),  FATAL(SIGXCPU, KILLED),  FATAL(SIGXFSZ, KILLED),
};

/* Its place in fatal_signals, or -1. */
static int find_signal(int exit_status)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(fatal_signals); i++) {
        if (exit_status == STATUS_SIGNALLED + fatal_signals[i].number)
            return i;
    }
    return -1;
}

Ending ending_of(int exit_status)
{
    int signal = find_signal(exit_status);
    return signal >= 0 ? fatal_signals[signal].ending : exit_status ? ENDING_FAILED : ENDING_CLEAN;
}

char *ending_describe(int exit_status)
{
    int signal = find_signal(exit_status);
    if (signal < 0)
        return g_strdup_printf("%s with exit status %d", exit_status ? "failed" : "ended",
                               exit_status);
    return g_strdup_printf("%s %s (status %d)",
                           fatal_signals[signal].ending == ENDING_CRASHED ? "crashed with"
                                                                          : "was killed by",
                           fatal_signals[signal].name, exit_status);
}

static void G_GNUC_PRINTF(4, 5)
    note(Array *lacks, const char *path, LackKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Lack lack = {kind, g_strdup(path), NULL, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    array_add(lacks, lack);
}

/* A diagnostic is only text, in Nsight's exports as in weft's reports. */
static gboolean tells_of_a_loss(const char *diagnostic)
{
    static const char *const phrases[] = {
        "dropped",
        " lost",
        "lost ",
        "overflow",
        "left out",
        "cut short",
        "events are missing",
        "calls are missing",
        "may be missing",
        "never gave back",
        "fell behind",
        "paused sampling",
        "were not sampled",
        "stopped in the middle",
        "not recorded to their end",
        "nothing was recorded",
    };
    g_autofree char *lower = g_ascii_strdown(diagnostic, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++) {
        if (strstr(lower, phrases[i]))
            return TRUE;
    }
    return FALSE;
}

static void read_diagnostics(Array *lacks, Report *report)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Scan) scan = scan_new(report, "DIAGNOSTIC_EVENT", "severity, text");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *text = row[1].text;
        if ((row[0].integer != SEVERITY_WARNING && row[0].integer != SEVERITY_ERROR) || !text ||
            !g_hash_table_add(seen, g_strdup(text)))
            continue;
        if (g_str_has_prefix(text, PARTIAL_PREFIX))
            note(lacks, report_path(report), LACK_PARTIAL,
                 "%.*s, so the figures leave out the rest of the run", LONGEST_DIAGNOSTIC, text);
        else if (strstr(text, "has not obeyed the signal"))
            note(lacks, report_path(report), LACK_PARTIAL,
                 PARTIAL_PREFIX ": it was stopped by a signal while the program ran on, so the "
                                "figures leave out the rest of the run");
        else if (g_str_has_prefix(text, GPU_RECORDS_END_PREFIX))
            note(lacks, report_path(report), LACK_KERNELS,
                 "%.*s, so the GPU may have done more work than the figures show",
                 LONGEST_DIAGNOSTIC, text);
        else if (g_str_has_prefix(text, NAMES_MISSING_PREFIX))
            note(lacks, report_path(report), LACK_NAMES, "%.*s", 2 * LONGEST_DIAGNOSTIC, text);
        else if (tells_of_a_loss(text))
            note(lacks, report_path(report), LACK_DROPPED_EVENTS,
                 "counts and totals may be too low: %.*s", LONGEST_DIAGNOSTIC, text);
    }
}

static void check_ending(Array *lacks, Report *report)
{
    int status = report_exit_status(report);
    g_autofree char *ending = ending_describe(status);
    if (status)
        note(lacks, report_path(report), LACK_PROGRAM_FAILED,
             "the program %s, so the figures may not cover all of its work", ending);
}

static void check_unrecorded(Array *lacks, Report *report)
{
    g_autofree char *text = unrecorded_describe(report);
    if (text)
        note(lacks, report_path(report), LACK_UNRECORDED, "%s", text);
}

static gboolean launches_a_kernel(const char *function)
{
    return function && (strstr(function, "LaunchKernel") || strstr(function, "LaunchCooperative") ||
                        g_str_has_prefix(function, "cudaLaunch_v"));
}

static void count_launches_in_part(EventScan *scan, guint index G_GNUC_UNUSED, void *total)
{
    guint64 launches = 0;
    for (const TimedEvent *call; (call = event_scan_next(scan));)
        launches += call->columns[0].integer == 0 && launches_a_kernel(call->name);
    __atomic_fetch_add((guint64 *)total, launches, __ATOMIC_RELAXED);
}

static void *count_launches(Report *report)
{
    guint64 *launches = g_new0(guint64, 1);
    g_autoptr(EventScan) scan = event_scan_new(report, timed_table("CUPTI_ACTIVITY_KIND_RUNTIME"),
                                               ALL_TIME, WITH_FUNCTION, "returnValue");
    event_scan_in_parallel(scan, count_launches_in_part, launches);
    return launches;
}

static void transfer_count(Archive *archive, Report *report G_GNUC_UNUSED, void *count)
{
    archive_value(archive, (guint64 *)count);
}

static void check_kernels(Array *lacks, Report *report)
{
    /* A launch into a graph that is traced as a whole has no kernel of its own. */
    if (!report_table_name(report, "CUPTI_ACTIVITY_KIND_RUNTIME") ||
        report_has_rows(report, "CUPTI_ACTIVITY_KIND_KERNEL") ||
        report_has_rows(report, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"))
        return;
    static const ReportCache cache = {count_launches, g_free, .kind = "count of launches",
                                      sizeof(guint64), transfer_count};
    guint64 launches = *(const guint64 *)report_cached(report, &cache);
    if (launches)
        note(lacks, report_path(report), LACK_KERNELS,
             "it has %ju kernel launch%s but no kernels in CUPTI_ACTIVITY_KIND_KERNEL, "
             "so the GPU did more work than the figures show",
             (uintmax_t)launches, launches == 1 ? "" : "es");
}

/* A line for each table. */
static void check_columns(Array *lacks, Report *report)
{
    const Array *missing = report_missing_columns(report);
    const MissingColumn *columns = (const MissingColumn *)missing->data;
    for (guint first = 0, end; first < missing->len; first = end) {
        g_autoptr(GString) names = g_string_new(NULL);
        gboolean is_left_out = FALSE;
        for (end = first; end < missing->len && columns[end].table == columns[first].table; end++) {
            g_string_append_printf(names, "%s'%s'", end > first ? ", " : "", columns[end].column);
            is_left_out |= columns[end].is_essential;
        }
        gboolean several = end - first > 1;
        note(lacks, report_path(report), LACK_COLUMN, "%s has no column%s %s, so %s",
             columns[first].table, several ? "s" : "", names->str,
             is_left_out ? "its rows are left out of the figures"
             : several   ? "figures that need them are missing or wrong"
                         : "figures that need it are missing or wrong");
    }
}

static void check_version(Array *lacks, Report *report)
{
    int major = report_schema_version(report) / SCHEMA_VERSION(1, 0);
    if (major > NEWEST_KNOWN_MAJOR)
        note(lacks, report_path(report), LACK_UNKNOWN_VERSION,
             "its schema has major version %d, and weft knows those up to %d, so any figure may "
             "be wrong",
             major, NEWEST_KNOWN_MAJOR);
}

void lacks_check_age(Array *lacks, const char *export, const char *capture)
{
    struct stat of_capture, of_export;
    if (!capture || stat(capture, &of_capture) != 0 || stat(export, &of_export) != 0 ||
        (COMPARE(of_export.st_mtim.tv_sec, of_capture.st_mtim.tv_sec)
             ?: COMPARE(of_export.st_mtim.tv_nsec, of_capture.st_mtim.tv_nsec)) >= 0)
        return;
    g_autofree char *quoted = g_shell_quote(capture);
    note(lacks, export, LACK_STALE_EXPORT,
         "it is older than %s, so the figures may be of an earlier run; export it again with: "
         "nsys export --type sqlite --force-overwrite true %s",
         capture, quoted);
}

static void check_time_origin(Array *lacks, Report *report)
{
    gint64 origin = report_time_origin(report);
    if (origin)
        note(lacks, report_path(report), LACK_TIME_ORIGIN,
             "its times %s, so weft takes %jd ns off them; SQL still sees them as they are stored",
             origin >= EARLIEST_EPOCH_TIME ? "count from 1970" : "lie far past the recording's end",
             (intmax_t)origin);
}

static void check_tables(Array *lacks, Report *report)
{
    const char *const *tables = report_unknown_timed_tables(report);
    g_autofree char *names = g_strjoinv(", ", (char **)tables);
    if (*tables)
        note(lacks, report_path(report), LACK_UNKNOWN_TABLES,
             "weft does not know the table%s %s, so %s events are in no summary; the timeline "
             "shows them as generic lanes",
             tables[1] ? "s" : "", names, tables[1] ? "their" : "its");
}

/* FALSE unless it is a merged report that kept what its inputs lacked. */
static gboolean read_lacks_of_inputs(Array *lacks, Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_INPUT_LACKS", "kind, path, text");
    /* What all the inputs lack by their format is said once. */
    g_autofree char *of_all = unrecorded_describe(report);
    gboolean is_said = FALSE;
    for (const ScanValue *row; (row = scan_next(scan));) {
        /* A kind of a later weft is still told. */
        LackKind kind = LACK_DROPPED_EVENTS;
        for (LackKind each = 0; each < LACK_KIND_COUNT; each++)
            kind = g_strcmp0(row[0].text, kinds[each].name) == 0 ? each : kind;
        if (of_all && g_strcmp0(row[2].text, of_all) == 0) {
            if (!is_said)
                check_unrecorded(lacks, report);
            is_said = TRUE;
            continue;
        }
        lacks_add(lacks, &(Lack){kind, (char *)report_path(report), (char *)row[1].text,
                                 (char *)(row[2].text ?: "")});
    }
    return lacks->len > 0;
}

static void *load_lacks(Report *report)
{
    Array *lacks = lacks_new();
    if (!read_lacks_of_inputs(lacks, report)) {
        read_diagnostics(lacks, report);
        check_ending(lacks, report);
        check_kernels(lacks, report);
        check_unrecorded(lacks, report);
    }
    check_columns(lacks, report);
    check_version(lacks, report);
    lacks_check_age(lacks, report_path(report), report_capture_path(report));
    check_time_origin(lacks, report);
    check_tables(lacks, report);
    return lacks;
}

const Array *report_lacks(Report *report)
{
    static const ReportCache cache = {load_lacks, (GDestroyNotify)array_unref};
    return report_cached(report, &cache);
}

gboolean report_lacks_gpu_work(Report *report)
{
    for (GpuOperationKind kind = GPU_KERNEL; kind <= GPU_GRAPH; kind++) {
        if (report_leaves_out(report, gpu_operation_table(kind)))
            return TRUE;
    }
    return lacks_have(report_lacks(report), LACK_KERNELS);
}
