#include <stdio.h>

#include "analysis/stats/common.h"
#include "analysis/waits/advice.h"
#include "analysis/waits/condense.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/flags/time_filter.h"
#include "cli/print/lacks_text.h"
#include "cli/print/prose.h"

enum {
    SHARES_SHOWN = 6,
    PROGRAMS_SHOWN = 5,
    WAITS_SHOWN = 4,
    ADVICE_SHOWN = 3,
    CYCLE_SHOWN = 8,
    LEAST_PERCENT = 1,
    LEAST_ADVISED_PERCENT = 5,
};

/* How time on the path is spent, and what a thread waits for. */
static const struct {
    const char *spent, *awaited;
} words[TIME_KIND_COUNT] = {
    [TIME_CPU] = {"computing in %s"},
    [TIME_OS_CALL] = {"in calls to %s"},
    [TIME_CUDA_CALL] = {"in calls to %s"},
    [TIME_MPI_CALL] = {"in calls to %s"},
    [TIME_KERNEL] = {"on the GPU, in the kernel %s"},
    [TIME_GPU_MEMORY] = {"on the GPU, in %s"},
    [TIME_GPU_LATENCY] = {"getting GPU work started %s"},
    [TIME_WAKE_UP] = {"waking up from %s"},
    [TIME_UNATTRIBUTED] = {"not attributed %s"},
    [TIME_MUTEX] = {NULL, "a mutex held by"},
    [TIME_RWLOCK] = {NULL, "a read-write lock held by"},
    [TIME_BARRIER] = {NULL, "a barrier, whose last thread was in"},
    [TIME_JOIN] = {NULL, "a thread to end, which was in"},
    [TIME_CHILD] = {NULL, "the child process"},
    [TIME_GPU] = {NULL, "the GPU to finish"},
    [TIME_OPENMP_BARRIER] = {NULL, "an OpenMP barrier, whose last thread was in"},
    [TIME_OPENMP_TASK] = {NULL, "an OpenMP task, from a thread in"},
    [TIME_OPENMP_LOCK] = {NULL, "an OpenMP lock held by"},
    [TIME_MPI] = {NULL, "a late rank, which was in"},
    [TIME_NO_CPU] = {"ready to run, but with no free CPU"},
    [TIME_GIL] = {"waiting for Python's GIL: %s"},
    [TIME_IO] = {"waiting for I/O: %s", "I/O"},
    [TIME_CONDITION] = {NULL, "a condition variable signalled by"},
    [TIME_SEMAPHORE] = {NULL, "a semaphore posted by"},
    [TIME_FUTEX] = {NULL, "a futex woken by"},
    [TIME_PIPE] = {NULL, "a pipe, with the other end in"},
    [TIME_SOCKET] = {NULL, "a socket, with the other end in"},
    [TIME_EVENTFD] = {NULL, "an eventfd written by"},
    [TIME_SIGNAL] = {NULL, "a signal sent by"},
    [TIME_FILE_LOCK] = {NULL, "a file lock held by"},
    [TIME_POLL] = {"waiting for input: %s", "input"},
    [TIME_SLEEP] = {"asleep: %s", "the end of a sleep"},
    [TIME_BLOCKED] = {"off the CPU, as for a page fault or a disk: %s", "something in the kernel"},
    [TIME_OPENMP_IDLE] = {NULL, "work"},
};

typedef struct {
    const Waits *waits;
    TimeWindow window;
    gint64 wall;
    const GArray *shares, *groups; /* condensed */
    const GArray *programs;
    BusiestFunction busiest;
    gboolean lacks_symbols;
} Story;

/* In `format`, %s takes a name from the report, %t a time and %n a count. */
static void add(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            g_string_append_c(text, *at);
        else if (*++at == 's')
            prose_add_name(text, va_arg(arguments, const char *));
        else if (*at == 't')
            prose_add_time(text, va_arg(arguments, gint64));
        else
            g_string_append_printf(text, "%" G_GINT64_FORMAT, va_arg(arguments, gint64));
    }
    va_end(arguments);
}

static double percent_of_wall(const Story *story, gint64 time)
{
    return 100 * (double)time / (double)story->wall;
}

/* Prints `text` after the time, and empties it. */
static void print_timed(const char *lead, gint64 time, GString *text)
{
    g_autoptr(GString) amount = g_string_new(NULL);
    prose_add_time(amount, time);
    g_autofree char *whole_lead = g_strdup_printf("%6s %9s ", lead, amount->str);
    print_paragraph(whole_lead, text->str);
    g_string_truncate(text, 0);
}

static void print_share(const Story *story, gint64 time, GString *text)
{
    g_autofree char *percent = g_strdup_printf("%.0f%%", percent_of_wall(story, time));
    print_timed(percent, time, text);
}

static void print_deadlocks(const Story *story)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    foreach(const WaitGroup, group, story->groups)
    {
        if (group->role != WAIT_DEADLOCK || shown == CYCLE_SHOWN)
            break;
        if (!shown++ || group[-1].cycle != group->cycle)
            puts("\nDeadlock: these threads were waiting for each other when the recording ended.");
        gint64 thread =
            report_tid(story->waits->report, waits_thread(story->waits, group->thread)->id);
        gint64 other =
            report_tid(story->waits->report, waits_thread(story->waits, group->longest->cause)->id);
        add(text,
            group->kind == TIME_JOIN ? "Thread %n, in %s, waits for thread %n to end."
                                     : "Thread %n, in %s, waits for a lock that thread %n holds.",
            thread, group->waiter, other);
        print_timed("", group->time, text);
    }
}

static void print_rest(const Story *story, guint shown)
{
    gint64 computing = 0, functions = 0, other = 0;
    for (guint i = shown; i < story->shares->len; i++) {
        const PathShare *share = &g_array_index(story->shares, PathShare, i);
        *(share->kind == TIME_CPU ? &computing : &other) += share->time;
        functions += share->kind == TIME_CPU;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (functions > 1 && percent_of_wall(story, computing) >= LEAST_ADVISED_PERCENT) {
        add(text, "computing in %n other functions", functions);
        print_share(story, computing, text);
    } else {
        other += computing;
    }
    if (percent_of_wall(story, other) >= LEAST_PERCENT)
        print_share(story, other, g_string_assign(text, "in smaller parts"));
}

static void print_programs(const Story *story)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; story->programs->len > 1 && i < MIN(story->programs->len, PROGRAMS_SHOWN);
         i++) {
        const PathShare *share = &g_array_index(story->programs, PathShare, i);
        if (percent_of_wall(story, share->time) < LEAST_PERCENT)
            break;
        add(text, i ? ", %s" : "By program: %s", share->name);
        g_string_append_printf(text, " %.0f%%", percent_of_wall(story, share->time));
    }
    if (text->len)
        print_paragraph(" ", g_string_append_c(text, '.')->str);
}

static void print_path(const Story *story)
{
    puts("\nThe end had to wait for this chain of work, the critical path:");
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    for (; shown < MIN(story->shares->len, SHARES_SHOWN); shown++) {
        const PathShare *share = &g_array_index(story->shares, PathShare, shown);
        if (percent_of_wall(story, share->time) < LEAST_PERCENT)
            break;
        const char *format =
            words[share->kind].spent ?: "in a wait that cannot be followed further: %s";
        add(text,
            share->kind == TIME_CPU && g_str_has_prefix(share->name, "[not ") ? "computing %s"
                                                                              : format,
            share->name);
        print_share(story, share->time, text);
    }
    print_rest(story, shown);
    print_programs(story);

    BusiestFunction busiest = story->busiest;
    if (busiest.time_on_path >= busiest.time / 10 ||
        percent_of_wall(story, busiest.time_on_path) >= 2 * LEAST_ADVISED_PERCENT ||
        percent_of_wall(story, busiest.time) < LEAST_ADVISED_PERCENT)
        return;
    add(text, "%s has the most CPU time, %t, but is off that path: making it faster gains little.",
        busiest.function, busiest.time);
    print_paragraph(" ", text->str);
}

static void describe_wait(GString *text, const WaitGroup *group)
{
    const Wait *longest = group->longest;
    gboolean is_nameless = !group->waiter || group->waiter == longest->name;
    if (is_nameless)
        add(text, group->count == 1 ? "A thread" : "Threads");
    else
        add(text, "%s", group->waiter);
    add(text, group->count == 1 ? " waited" : " waited %n times", group->count);
    if (group->kind == TIME_GIL)
        add(text, " for Python's global interpreter lock");
    else if (group->kind == TIME_NO_CPU)
        add(text, longest->cause == NOBODY ? " for a CPU that another program had"
                                           : " for a CPU that another of them had");
    else if (longest->cause == NOBODY && *longest->name == '[')
        add(text, " outside any traced call");
    else if (longest->cause == NOBODY)
        add(text, " in %s", longest->name);
    else if (group->kind == TIME_IO || group->kind >= TIME_POLL)
        add(text, " in %s, until woken by %s", longest->name, group->cause);
    else
        add(text,
            time_kind_is_lock(group->kind) && group->waiter == group->cause
                ? " for %s another thread in %s"
                : " for %s %s",
            words[group->kind].awaited, group->cause);
    if (group->meanwhile && group->meanwhile != group->cause && longest->cause_stack)
        add(text, "; that thread was mostly in %s", group->meanwhile);
    add(text, longest->is_unfinished ? ", and was still waiting at the end." : ".");
}

static void print_waits(const Story *story)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    gint64 idle = 0;
    foreach(const WaitGroup, group, story->groups)
    {
        idle = saturating_add(idle, group->role == WAIT_IDLE ? group->time : 0);
        if (group->role != WAIT_MATTERS || shown == WAITS_SHOWN ||
            percent_of_wall(story, group->time) < LEAST_PERCENT)
            continue;
        if (!shown++)
            puts("\nThe longest waits, added up over threads:");
        describe_wait(text, group);
        print_timed("", group->time, text);
    }
    if (percent_of_wall(story, idle) < LEAST_PERCENT)
        return;
    add(text, "Idle workers waited %t for work, which is not counted here.", idle);
    print_paragraph(shown ? " " : "\n ", text->str);
}

static void print_advice(const Story *story)
{
    g_autoptr(GArray) list = advice_for(story->shares, story->groups);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(list->len, ADVICE_SHOWN); i++) {
        const Advice *advice = &g_array_index(list, Advice, i);
        if (percent_of_wall(story, advice->gain) < LEAST_ADVISED_PERCENT)
            break;
        if (i == 0)
            puts("\nWhat would shorten it, until another chain becomes the longest:");
        add(text, advice->text, advice->names[0], advice->names[1]);
        print_timed("up to", MIN(advice->gain, story->wall), text);
    }
}

static void print_what_is_missing(const Story *story)
{
    Report *report = story->waits->report;
    gboolean has_samples = FALSE, has_switches = FALSE;
    foreach(const WaitingThread, thread, story->waits->threads)
    {
        has_samples |= thread->samples->len > 0;
        has_switches |= thread->history != NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (!has_samples)
        add(text, "Without samples of CPU time, functions are not named. ");
    if (!has_switches)
        add(text, "Without scheduling events, time with no free CPU is not seen. ");
    if (!report_has_rows(report, "OSRT_API"))
        add(text, "Without OS calls, waits for locks, pipes and processes are not followed. ");
    else if (!story->waits->knows_wakers && !report_is_from_weft(report))
        add(text, "This file does not say who released a lock or wrote to a pipe. ");
    if (story->lacks_symbols)
        add(text, "Code without symbols goes by the name of its file. ");
    add(text, "For all of it: weft stats -r critical_path_sum,wait_sum");
    putchar('\n');
    print_paragraph("", text->str);
}

static gboolean lacks_symbols(Report *report, const GArray *shares, gint64 wall)
{
    gint64 nameless = 0;
    foreach(const PathShare, share, shares)
    {
        nameless += name_without_address(report, share->name) != share->name ? share->time : 0;
    }
    return nameless > wall / 100 * LEAST_ADVISED_PERCENT;
}

static void add_size(GString *text, const Waits *waits)
{
    g_auto(KeySet) processes = {0};
    gint64 threads = 0;
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (!global_id_tid(thread->id))
            continue;
        threads++;
        key_set_add(&processes, KEY_OF(global_id_process(thread->id)));
    }
    add(text,
        processes.count > 1 ? ", with %n threads in %n processes."
        : threads > 1       ? ", with %n threads."
                            : ".",
        threads, (gint64)processes.count);
}

static gboolean tell(Report *report, TimeWindow window, GError **error)
{
    if (!report_may_have_waits(report))
        return fail_with(
            error, "%s is a Hexagon log, which has no waits; try weft stats -r hexagon_func_sum",
            report_path(report));
    const Waits *waits = report_waits(report);
    g_autoptr(CriticalPath) path = critical_path(waits, window);
    gint64 whole = critical_path_length(path);
    TimeWindow covered = critical_path_with_events(path);
    gboolean is_mostly_empty =
        covered.start < covered.end && covered.end - covered.start < whole / 2;
    g_autoptr(GString) text = g_string_new(NULL);
    add(text, whole < waits->end ? "That stretch took %t" : "The run took %t", whole);
    add_size(text, waits);
    if (is_mostly_empty) {
        add(text,
            "\nThe events that lead to its end cover %t, from %t on. What follows is about them.",
            covered.end - covered.start, covered.start);
        critical_path_free(path);
        path = critical_path(waits, window = covered);
    }
    g_autoptr(GArray) shares = critical_path_shares(waits, path);
    g_autoptr(GArray) groups = wait_groups(waits, path, window);
    g_autoptr(GArray) condensed_shares = shares_condensed(report, shares);
    g_autoptr(GArray) condensed_groups = groups_condensed(waits, groups);
    g_autoptr(GArray) programs = shares_by_program(waits, path);
    gint64 wall = critical_path_length(path);
    Story story = {waits,
                   window,
                   wall,
                   condensed_shares,
                   condensed_groups,
                   programs,
                   busiest_function(waits, shares, window),
                   lacks_symbols(report, shares, wall)};
    if (!report_check(report, error))
        return FALSE;
    if (!waits->threads->len)
        return fail_with(error, "%s has no threads with times", report_path(report));
    if (!story.wall)
        return fail_with(error, "none of %s lies in that time", report_path(report));

    puts(text->str);
    print_deadlocks(&story);
    print_path(&story);
    print_waits(&story);
    print_advice(&story);
    print_what_is_missing(&story);
    return TRUE;
}

typedef struct {
    TimeFilter filter;
} Options;

static const Flag flags[] = {
    FLAG_GROUP_AT(OPTION(filter), time_filter_flags),
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    if (g_strv_length(call->operands) != 1)
        return fail_usage(error, "why takes one report file, as in: %s", call->command->example);
    TimeWindow window;
    g_autoptr(Report) report =
        time_filter_open(&options->filter, call->operands[0], &window, error);
    if (!report)
        return FALSE;
    tell_lacks(report_lacks(report), TRUE);
    return tell(report, window, error);
}

const Command why_command = {
    .name = "why",
    .operands = "FILE",
    .summary = "Say what the wall time went to, who waited for whom, and what would shorten it",
    .example = "weft why report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .filter = {0}),
    .run = run,
};
