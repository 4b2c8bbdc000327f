/*
 * Threads that move data a few bytes a system call. Most such calls are too quick to be recorded,
 * and those that are have no stack. So the recorded ones prove the sizes, and the samples that fell
 * in the same function give the time and the caller.
 */
#include "analysis/rules/run.h"
#include "base/containers/arrays.h"
#include "model/events/call_filter.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"

/* The functions that return a count of bytes, under all the names that libc has for each. */
#define TRANSFER_FUNCTIONS \
    "^_*(?:GI_+)?(?:libc_)?(p?(?:read|write)v?|recv(?:from|msg)?|send(?:to|msg)?)" \
    "(?:64)?(?:v?2)?(?:_chk)?$"

enum {
    MOST_BYTES,
    LEAST_CALLS,
};

enum {
    /* A read that took longer was waiting for its data, which a larger one would do too. */
    LONGEST_BUSY_READ_NS = 100000,
};

/* One thread's calls to one function. */
typedef struct {
    gint64 thread;
    const char *function;
    TimeWindow span; /* of the tiny calls, as are the next three */
    gint64 count, time, bytes;
    gint64 other_time;
    gint64 sampled_periods;
    const Frame *caller; /* the one seen most */
    gint64 caller_votes;
} Traffic;

typedef struct {
    RuleRun *run;
    CallFilter functions;
    Groups traffic;
    Groups votes; /* gint64, for each caller of each Traffic */
} Search;

static void vote_for_caller(Search *search, Traffic *traffic, const Frame *caller)
{
    gint64 *votes = groups_get(&search->votes, KEY_OF(traffic->thread, (gintptr)traffic->function,
                                                      (gintptr)caller->function));
    if (++*votes > traffic->caller_votes) {
        traffic->caller_votes = *votes;
        traffic->caller = caller;
    }
}

static gboolean is_tiny(const Search *search, const char *function, gint64 bytes, gint64 time)
{
    gboolean may_have_waited =
        time > LONGEST_BUSY_READ_NS && (strstr(function, "read") || strstr(function, "recv"));
    return bytes > 0 && (double)bytes <= search->run->options[MOST_BYTES] && !may_have_waited;
}

static void *look_for_sizes(Report *report)
{
    gboolean has_sizes = FALSE;
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("OSRT_API"), ALL_TIME, 0, "returnValue");
    for (const TimedEvent *call; !has_sizes && (call = event_scan_next(scan));)
        has_sizes = call->columns[0].integer != 0 || report_is_from_weft(report);
    return g_memdup2(&has_sizes, sizeof has_sizes);
}

static void transfer_answer(Archive *archive, Report *report G_GNUC_UNUSED, void *has_sizes)
{
    archive_value(archive, (gboolean *)has_sizes);
}

/* Nsight's files have 0 for what every call returned. */
static gboolean calls_have_sizes(Report *report)
{
    static const ReportCache cache = {look_for_sizes, g_free, .kind = "sizes of OS calls",
                                      sizeof(gboolean), transfer_answer};
    return *(const gboolean *)report_cached(report, &cache);
}

static void add_calls(Search *search)
{
    Report *report = search->run->report;
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("OSRT_API"), search->run->window,
                       WITH_THREAD | WITH_FUNCTION | WITH_CALLCHAIN, "returnValue");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        const char *function = call_filter_match(&search->functions, call->name);
        if (!function)
            continue;
        gint64 bytes = call->columns[0].integer;
        TimeWindow span = {call->start, call->end};
        Traffic *traffic = groups_get(&search->traffic, KEY_OF(call->thread, (gintptr)function));
        if (!traffic->function)
            *traffic = (Traffic){call->thread, function, {G_MAXINT64, G_MININT64}};
        gint64 time = event_duration(call);
        if (!is_tiny(search, function, bytes, time)) {
            traffic->other_time = saturating_add(traffic->other_time, time);
            continue;
        }
        traffic->span =
            (TimeWindow){MIN(traffic->span.start, span.start), MAX(traffic->span.end, span.end)};
        traffic->count++;
        traffic->time = saturating_add(traffic->time, time);
        traffic->bytes += bytes;
        if (call->callchain > 0) {
            const Stacks *stacks = report_stacks(report, STACKS_OF_OS_CALLS);
            const Frame *caller = stacks_own_caller(stacks, stacks_find(stacks, call->callchain));
            if (caller)
                vote_for_caller(search, traffic, caller);
        }
    }
}

/* Where a stack leaves the program's own code. */
typedef struct {
    gboolean is_known;
    const Frame *caller;
    const char *function; /* NULL unless it is one of TRANSFER_FUNCTIONS */
} Exit;

static Exit find_exit(Search *search, const Stacks *stacks, guint32 stack)
{
    const Frame *caller = stacks_own_caller(stacks, stack);
    const char *callee = NULL;
    for (guint32 depth = 0; caller && stacks_frame(stacks, stack, depth) != caller; depth++)
        callee = stacks_frame(stacks, stack, depth)->function;
    return (Exit){TRUE, caller, call_filter_match(&search->functions, callee)};
}

static void add_samples(Search *search)
{
    const Stacks *stacks = report_stacks(search->run->report, STACKS_OF_SAMPLES);
    bulk_autofree Exit *exits = bulk_new0(Exit, stacks->stack_count);
    TimeWindow time = {G_MAXINT64, G_MININT64};
    foreach(const Traffic, traffic, search->traffic.records) time =
        (TimeWindow){MIN(time.start, traffic->span.start), MAX(time.end, traffic->span.end)};
    Array samples = slice_by_time(report_samples(search->run->report), time.start, time.end);
    foreach(const Sample, sample, &samples)
    {
        Exit *exit = &exits[sample->stack];
        if (!exit->is_known)
            *exit = find_exit(search, stacks, sample->stack);
        guint32 number =
            key_set_find(&search->traffic.keys, KEY_OF(sample->thread, (gintptr)exit->function));
        if (number == KEY_ABSENT || !exit->caller)
            continue;
        Traffic *traffic = &array_index(search->traffic.records, Traffic, number);
        if (window_touches(traffic->span, sample->time, sample->time)) {
            traffic->sampled_periods += sample->weight;
            vote_for_caller(search, traffic, exit->caller);
        }
    }
}

static void report_traffic(RuleRun *run, const Traffic *traffic, gint64 period)
{
    gint64 sampled_time = MIN(traffic->sampled_periods, G_MAXINT32) * period;
    gint64 time = MAX(traffic->time, sampled_time - traffic->other_time);
    RULE_FOUND(
        run, finding_on_thread(time, traffic->span, traffic->thread), value_int(time),
        value_int(traffic->count), value_real((double)traffic->bytes / (double)traffic->count),
        value_int(time_between(traffic->span.start, traffic->span.end)),
        CALL_SITE_CELLS(traffic->span.start, traffic->thread, traffic->function, traffic->caller));
}

static gboolean find_tiny_io(RuleRun *run)
{
    if (!calls_have_sizes(run->report))
        return FALSE;
    Search search = {run, call_filter_new(run->report, TRANSFER_FUNCTIONS),
                     groups_init(sizeof(Traffic), NULL), groups_init(sizeof(gint64), NULL)};
    add_calls(&search);

    gint64 period = -1;
    foreach(const Traffic, traffic, search.traffic.records)
    {
        if ((double)traffic->count < run->options[LEAST_CALLS])
            continue;
        if (period < 0) {
            period = sample_period_of(run->report);
            add_samples(&search);
        }
        report_traffic(run, traffic, period);
    }
    call_filter_clear(&search.functions);
    groups_clear(&search.traffic);
    groups_clear(&search.votes);
    return TRUE;
}

const Rule tiny_io_rule = {
    .name = "tiny_io",
    .title = "Tiny Reads and Writes",
    .problem = "These threads paid for a system call to move a few bytes, many times over. Most "
               "such calls are too quick to be recorded; Time covers them by sampling.",
    .advice = "Read and write through a buffer of some tens of kilobytes, or gather the pieces "
              "with writev.",
    .needs = "OS calls with their sizes",
    .options = {[MOST_BYTES] = {"bytes", 256, 1, 1e9, "A tiny call moves up to this many bytes"},
                [LEAST_CALLS] = {"calls", 100, 1, 1e9,
                                 "A thread has this many recorded for one function"}},
    .columns = (const TableColumn[]){{"Time", COLUMN_TIME},
                                     {"Recorded Calls", COLUMN_COUNT},
                                     {"Avg Bytes", COLUMN_COUNT},
                                     {"Duration", COLUMN_TIME},
                                     CALL_SITE_COLUMNS,
                                     {0}},
    .find = find_tiny_io,
};
