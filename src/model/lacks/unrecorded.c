#include "model/lacks/unrecorded.h"

#include "report/read/scan.h"

#define SETTING "WEFT_UNRECORDED"

/* By the number of the bit. Reports keep these names. */
static const char *const names[] = {"times", "switches", "OS calls", "wakes", "samples", "callers"};

void unrecorded_store(ReportWriter *writer, Unrecorded what)
{
    if (what & UNRECORDED_TIMES)
        what |= UNRECORDED_SWITCHES | UNRECORDED_OS_CALLS | UNRECORDED_WAKES;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t bit = 0; bit < G_N_ELEMENTS(names); bit++) {
        if (what >> bit & 1)
            g_string_append_printf(list, "%s%s", list->len ? "," : "", names[bit]);
    }
    REPORT_ADD(writer, META_DATA_CAPTURE, value_text(SETTING), value_text(list->str));
}

static Unrecorded parse(const char *list)
{
    g_auto(GStrv) listed = g_strsplit(list ?: "", ",", -1);
    Unrecorded what = 0;
    for (size_t bit = 0; bit < G_N_ELEMENTS(names); bit++)
        what |= g_strv_contains((const char *const *)listed, names[bit]) << bit;
    return what;
}

static void *load_unrecorded(Report *report)
{
    gint64 other_inputs = 0;
    g_autoptr(Scan) inputs = scan_new(report, "WEFT_INPUTS", "id");
    while (scan_next(inputs))
        other_inputs++;
    Unrecorded what = other_inputs ? ~0U : parse(report_setting(report, SETTING));
    g_autoptr(Scan) settings = scan_new(report, "WEFT_INPUT_SETTINGS", "name, value");
    for (const ScanValue *row; (row = scan_next(settings));) {
        if (g_strcmp0(row[0].text, SETTING) == 0) {
            what &= parse(row[1].text);
            other_inputs--;
        }
    }
    what = other_inputs ? 0 : what;
    return g_memdup2(&what, sizeof what);
}

Unrecorded report_unrecorded(Report *report)
{
    static const ReportCache cache = {load_unrecorded, g_free};
    return *(const Unrecorded *)report_cached(report, &cache);
}

static void append_list(GString *text, Unrecorded what)
{
    for (size_t bit = 0, count = 0; bit < G_N_ELEMENTS(names); bit++) {
        if (what >> bit & 1)
            g_string_append_printf(text, "%s%s",
                                   !count++           ? ""
                                   : what >> bit == 1 ? " or "
                                                      : ", ",
                                   names[bit]);
    }
}

char *unrecorded_describe(Report *report)
{
    Unrecorded what = report_unrecorded(report);
    if (!what)
        return NULL;
    gboolean is_of_perf = g_strcmp0(report_setting(report, "WEFT_IMPORT_FORMAT"), "perf.data") == 0;
    GString *text = g_string_new("it has no ");
    append_list(text,
                what & UNRECORDED_TIMES ? what & (UNRECORDED_TIMES | UNRECORDED_CALLERS) : what);
    g_string_append(text, what & UNRECORDED_TIMES      ? ", only totals for the whole run"
                          : what & UNRECORDED_SWITCHES ? ", so waits are not seen"
                          : what & UNRECORDED_WAKES
                              ? ", so it shows when a thread waited, and not for what"
                              : ", so waits have no names");
    g_autoptr(GString) flags = g_string_new(NULL);
    if (what & UNRECORDED_CALLERS)
        g_string_append(flags, " -g");
    if (what & UNRECORDED_SWITCHES && !(what & UNRECORDED_TIMES))
        g_string_append(flags, " --switch-events");
    if (is_of_perf && flags->len)
        g_string_append_printf(text, "; 'perf record%s' records more", flags->str);
    return g_string_free(text, FALSE);
}
