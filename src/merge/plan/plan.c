#include "merge/plan/plan.h"

#include "base/containers/sorting.h"
#include "base/progress.h"
#include "merge/plan/traffic.h"
#include "model/lacks/lacks.h"

#define SECOND ((gint64)1000000000)
#define LONGEST_GAP (3600 * SECOND)
#define MAX_CLOCK_READING ((gint64)1 << 62)
/* No clock wanders so far from a straight line; the files are not of one run. */
#define MAX_ALIGNMENT_ERROR (SECOND / 10)

void plan_note(Plan *plan, Severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PlanNote note = {severity, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    array_add(plan->notes, note);
}

static char *read_setting(Report *report, const char *table, const char *name)
{
    g_autoptr(Scan) scan = scan_new(report, table, "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (g_strcmp0(row[0].text, name) == 0 && row[1].text && *row[1].text)
            return g_utf8_make_valid(row[1].text, -1);
    }
    return NULL;
}

static gint64 read_clock(Report *report, const char *table, const char *column)
{
    g_autoptr(Scan) scan = scan_new(report, table, column);
    const ScanValue *row = scan_next(scan);
    return row && row->integer > 0 && row->integer < MAX_CLOCK_READING ? row->integer : -1;
}

static void read_input(Input *input, Report *report)
{
    *input = (Input){
        .path = g_strdup(report_path(report)),
        .host_name = read_setting(report, "META_DATA_CAPTURE", "WEFT_HOST_NAME")
                         ?: read_setting(report, "TARGET_INFO_SYSTEM_ENV", "Hostname"),
        .duration = MIN(report_duration(report), TRANSIT_TIME_LIMIT),
        .wall_start = read_clock(report, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs"),
        .monotonic_start = read_clock(report, "ANALYSIS_DETAILS", "startTime"),
        .is_merged = report_has_rows(report, "WEFT_INPUTS"),
    };
    g_autofree char *clock = read_setting(report, "META_DATA_CAPTURE", "WEFT_CLOCK_ID");
    g_autofree char *lead = read_setting(report, "META_DATA_CAPTURE", "WEFT_CLOCK_LEAD_NS");
    gint64 lead_ns = g_ascii_strtoll(lead ?: "", NULL, 10);
    input->clock_start =
        CLAMP(saturating_add(input->monotonic_start, lead_ns), 0, MAX_CLOCK_READING);
    if (clock && !input->is_merged && input->monotonic_start >= 0 && input->wall_start >= 0)
        input->clock_name = g_strconcat(clock, " ", input->host_name, NULL);
}

/* Recordings of one boot are placed by its raw monotonic clock, which nobody sets or steers. */
static void place_by_clocks(Plan *plan)
{
    gint64 origin = MAX_CLOCK_READING;
    for (guint i = 0; i < plan->count; i++) {
        if (plan->inputs[i].wall_start >= 0)
            origin = MIN(origin, plan->inputs[i].wall_start);
    }
    g_autoptr(GHashTable) first_readers = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plan->count; i++) {
        Input *input = &plan->inputs[i];
        const Input *first =
            input->clock_name ? g_hash_table_lookup(first_readers, input->clock_name) : NULL;
        if (first) {
            plan->clocks[i] = plan->clocks[first - plan->inputs];
            plan->clocks[i].offset += input->clock_start - first->clock_start;
            continue;
        }
        plan->clocks[i] = (InputClock){MAX(input->wall_start - origin, 0), .source = i};
        if (input->clock_name)
            g_hash_table_insert(first_readers, input->clock_name, input);
    }
}

static char *time_text(gint64 nanoseconds)
{
    double time = (double)nanoseconds;
    return time < 1e6   ? g_strdup_printf("%.3f us", time / 1e3)
           : time < 1e9 ? g_strdup_printf("%.3f ms", time / 1e6)
                        : g_strdup_printf("%.3f s", time / 1e9);
}

static void note_corrections(Plan *plan, const InputClock *before, TrafficCount count)
{
    gint64 farthest = 0;
    double most_stretched = 0;
    for (guint i = 0; i < plan->count; i++) {
        gint64 moved = time_between(before[i].offset, plan->clocks[i].offset);
        plan->inputs[i].correction = moved;
        farthest = MAX(farthest, moved < 0 ? time_between(moved, 0) : moved);
        most_stretched = MAX(most_stretched, fabs(plan->clocks[i].stretch));
    }
    g_autofree char *distance = time_text(farthest);
    g_autofree char *drift =
        g_strdup_printf(" and corrected for a drift of up to %.3g ppm", most_stretched * 1e6);
    plan_note(
        plan, SEVERITY_INFO,
        "%ju of %ju messages arrived before they were sent, so clocks were moved by up to %s%s",
        (uintmax_t)count.early, (uintmax_t)count.transits, distance,
        most_stretched > 0 ? drift : "");
}

static void correct_by_messages(Plan *plan, Traffic *traffic)
{
    g_autoptr(Array) quickest = array_new(sizeof(Transit));
    TrafficCount count = traffic_pair(traffic, plan->clocks, quickest);
    if (!count.early)
        return;
    size_t size = plan->count * sizeof(InputClock);
    g_autofree InputClock *before = g_memdup2(plan->clocks, size);
    gint64 worst = clocks_align(plan->clocks, plan->count, quickest);
    g_autofree char *worst_text = time_text(worst);
    if (worst > MAX_ALIGNMENT_ERROR) {
        memcpy(plan->clocks, before, size);
        plan_note(plan, SEVERITY_WARNING,
                  "the messages contradict each other by %s, so the hosts' clocks were left as "
                  "they are; are these the files of one run?",
                  worst_text);
        return;
    }
    note_corrections(plan, before, count);
    guint64 left = worst ? traffic_pair(traffic, plan->clocks, NULL).early : 0;
    if (left)
        plan_note(plan, SEVERITY_WARNING,
                  "%ju messages still arrive before they were sent, by up to %s: no steady clocks "
                  "fit them all",
                  (uintmax_t)left, worst_text);
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE((*(InputClock *const *)left)->offset, (*(InputClock *const *)right)->offset);
}

/* The earliest recording begins at 0. One of months later would make both too small to see. */
static void close_gaps(Plan *plan)
{
    g_autoptr(GPtrArray) in_order = g_ptr_array_new();
    for (guint i = 0; i < plan->count; i++)
        g_ptr_array_add(in_order, &plan->clocks[i]);
    g_ptr_array_sort(in_order, compare_offsets);
    gint64 skipped = ((InputClock *)in_order->pdata[0])->offset;
    guint gaps = 0;
    for (guint i = 0; i < plan->count; i++) {
        InputClock *clock = in_order->pdata[i];
        gint64 gap = time_between(plan->duration, time_between(skipped, clock->offset));
        if (gap > LONGEST_GAP) {
            skipped = saturating_add(skipped, gap - SECOND);
            gaps++;
        }
        clock->offset = time_between(skipped, clock->offset);
        plan->duration =
            MAX(plan->duration, merged_time(clock, plan->inputs[clock - plan->clocks].duration));
    }
    if (gaps)
        plan_note(plan, SEVERITY_INFO,
                  "%u gap%s of over an hour between recordings became a second%s", gaps,
                  gaps == 1 ? "" : "s", gaps == 1 ? "" : " each");
}

static void find_origin(Plan *plan)
{
    plan->wall_start = plan->monotonic_start = -1;
    for (guint i = 0; i < plan->count && plan->wall_start < 0; i++) {
        const Input *input = &plan->inputs[i];
        if (input->wall_start >= 0)
            plan->wall_start = MAX(input->wall_start - plan->clocks[i].offset, 0);
        if (input->monotonic_start >= 0)
            plan->monotonic_start = MAX(input->monotonic_start - plan->clocks[i].offset, 0);
    }
}

static void clear_note(void *note)
{
    g_free(((PlanNote *)note)->text);
}

Plan *plan_new(const MergeRequest *request, GError **error)
{
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    plan->count = g_strv_length((char **)request->inputs);
    plan->inputs = g_new0(Input, plan->count);
    plan->clocks = g_new0(InputClock, plan->count);
    plan->notes = array_new(sizeof(PlanNote));
    array_set_clear_func(plan->notes, clear_note);

    g_autoptr(Traffic) traffic = traffic_new();
    g_autoptr(Progress) progress = progress_new("Reading clocks");
    for (guint i = 0; i < plan->count; i++) {
        g_autoptr(Report) report = report_open(request->inputs[i], error);
        if (!report)
            return NULL;
        read_input(&plan->inputs[i], report);
        lacks_add_all(request->lacks, report_lacks(report));
        if (request->alignment == ALIGN_BY_MESSAGES && plan->count > 1)
            traffic_read(traffic, report, i, plan->inputs[i].wall_start);
        if (!report_check(report, error))
            return NULL;
        progress_update(progress, i + 1, plan->count);
    }
    if (request->alignment != ALIGN_BY_STARTS)
        place_by_clocks(plan);
    correct_by_messages(plan, traffic);
    close_gaps(plan);
    find_origin(plan);
    return g_steal_pointer(&plan);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    for (guint i = 0; i < plan->count; i++) {
        g_free(plan->inputs[i].path);
        g_free(plan->inputs[i].host_name);
        g_free(plan->inputs[i].clock_name);
    }
    g_free(plan->inputs);
    g_free(plan->clocks);
    array_unref(plan->notes);
    g_free(plan);
}
