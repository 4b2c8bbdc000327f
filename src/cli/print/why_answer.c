#include "cli/print/why_answer.h"

#include <unistd.h>

#include "base/error.h"
#include "base/parallel.h"
#include "cli/print/heaviest_text.h"
#include "cli/print/why_text.h"
#include "model/lacks/unrecorded.h"

enum {
    RANGES_NICENESS = 7,
};

static void read_part(guint index, void *report)
{
    if (index == 0) {
        report_waits(report);
        return;
    }
    /* Some steps of the waits leave cores free, and the ranges are not needed until their end. */
    G_GNUC_UNUSED int niceness = nice(RANGES_NICENESS);
    repeats_ranges(report);
}

gboolean print_why(Report *report, TimeWindow window, GError **error)
{
    if (!report_may_have_waits(report))
        return fail_with(
            error, "%s is a Hexagon log, which has no waits; try weft stats -r hexagon_func_sum",
            report_path(report));
    Unrecorded unrecorded = report_unrecorded(report);
    if (unrecorded & UNRECORDED_TIMES)
        return (print_heaviest_functions(report, window, "") && report_check(report, error)) ||
               (!*error && fail_with(error, "%s has no samples", report_path(report)));
    run_in_parallel(2, read_part, report);
    const Waits *waits = report_waits(report);
    g_autoptr(Explanation) explanation = explain(waits, window);
    if (!report_check(report, error))
        return FALSE;
    if (!waits->threads->len)
        return fail_with(error, "%s has no threads with times", report_path(report));
    if (!explanation->wall)
        return fail_with(error, "none of %s lies in that time", report_path(report));
    print_explanation(explanation);
    /* The path may then pass by the threads that did the work. */
    if (unrecorded && !(unrecorded & UNRECORDED_SAMPLES) &&
        (unrecorded & UNRECORDED_SWITCHES || explanation->unexplained > explanation->wall / 2))
        print_heaviest_functions(report, window, "\n");
    return report_check(report, error);
}
