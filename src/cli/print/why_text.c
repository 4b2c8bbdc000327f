#include "cli/print/why_text.h"

#include "cli/print/prose.h"
#include "cli/print/why_gpu.h"
#include "cli/print/why_memory.h"
#include "cli/print/why_words.h"
#include "model/lacks/unrecorded.h"

enum {
    SHARES_SHOWN = 6,
    PROGRAMS_SHOWN = 5,
    WAITS_SHOWN = 4,
    OTHER_WAITS_SHOWN = 20,
    LONG_WAIT_NS = 50000000,
    /* So many fewer of those after the paragraph on a GPU, so that it all fits on a screen. */
    ROOM_FOR_A_GPU = 2,
    ADVICE_SHOWN = 3,
    PHASE_SHARES_SHOWN = 2,
    CYCLE_SHOWN = 8,
    GIL_SHARES_SHOWN = 3,
    GIL_LEAST_PART = 20,
    LEAST_PERCENT = 1,
    LEAST_ADVISED_PERCENT = 5,
};

static guint room_for(const Explanation *why, guint lines)
{
    return why->gpu ? lines - ROOM_FOR_A_GPU : lines;
}

static void point_at_share(const Explanation *why, const PathShare *share)
{
    prose_point_at(
        share->longest.start, share->longest.end,
        share->longest_thread == NOBODY ? 0 : waits_thread(why->waits, share->longest_thread)->id);
}

static void point_at_wait(const Explanation *why, const WaitGroup *group)
{
    prose_point_at(group->longest->start, group->longest->end,
                   waits_thread(why->waits, group->thread)->id);
}

static void print_deadlocks(const Explanation *why)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    foreach(const WaitGroup, group, why->groups)
    {
        if (group->role != WAIT_DEADLOCK || shown == CYCLE_SHOWN)
            break;
        if (!shown++ || group[-1].cycle != group->cycle)
            print_heading(
                "\nDeadlock: these threads were waiting for each other when the recording ended.");
        gint64 thread = report_tid(why->waits->report, waits_thread(why->waits, group->thread)->id);
        gint64 other =
            report_tid(why->waits->report, waits_thread(why->waits, group->longest->cause)->id);
        add_words(text,
                  group->kind == TIME_JOIN
                      ? "Thread %n, in %s, waits for thread %n to end."
                      : "Thread %n, in %s, waits for a lock that thread %n holds.",
                  thread, group->waiter, other);
        point_at_wait(why, group);
        print_timed("", group->time, text);
    }
}

static void print_stuck_threads(const Explanation *why)
{
    const Array *stuck = why->python.stuck;
    g_autoptr(GString) text = g_string_new(NULL);
    if (stuck->len)
        print_heading(
            "\nDeadlock, unless a signal was to end it: every thread was waiting for another.");
    for (guint i = 0; i < MIN(stuck->len, CYCLE_SHOWN); i++) {
        const WaitGroup *group = &array_index(stuck, WaitGroup, i);
        describe_thread(text, why->waits, group->thread);
        add_words(text, " waits in %s", group->waiter);
        if (group->longest->cause != NOBODY && time_kind_is_lock(group->kind))
            describe_thread(g_string_append(text, " for a lock held by "), why->waits,
                            group->longest->cause);
        point_at_wait(why, group);
        print_timed("", group->longest->end - group->longest->start, text);
    }
}

static void print_gil(const Explanation *why)
{
    const PythonFindings *python = &why->python;
    if (percent_of_wall(why, python->time) < LEAST_ADVISED_PERCENT)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    add_words(text, "Threads lost %t waiting for Python's GIL:", python->time);
    print_heading(g_string_prepend_c(text, '\n')->str);
    g_string_truncate(text, 0);
    for (guint i = 0; i < MIN(python->holders->len, GIL_SHARES_SHOWN); i++) {
        const GilShare *holder = &array_index(python->holders, GilShare, i);
        if (holder->time < python->time / GIL_LEAST_PART)
            break;
        add_words(text, "while it was held in %s, by ", holder->function);
        describe_thread(text, why->waits, holder->thread);
        if (holder->thread_count > 1)
            add_words(text, holder->thread_count > 2 ? " and %n others" : " and another",
                      (gint64)holder->thread_count - 1);
        prose_point_at(holder->longest->start, holder->longest->end,
                       waits_thread(why->waits, holder->thread)->id);
        print_timed("", holder->time, text);
    }
    for (guint i = 0; i < MIN(python->waiters->len, GIL_SHARES_SHOWN); i++) {
        const GilShare *waiter = &array_index(python->waiters, GilShare, i);
        if (waiter->time < python->time / GIL_LEAST_PART)
            break;
        describe_thread(g_string_assign(text, "lost by "), why->waits, waiter->thread);
        add_words(text, ", mostly in %s", waiter->function);
        prose_point_at(waiter->longest->start, waiter->longest->end,
                       waits_thread(why->waits, waiter->thread)->id);
        print_timed("", waiter->time, text);
    }
}

static void print_rest(const Explanation *why, guint shown)
{
    gint64 computing = 0, functions = 0, ranges = 0, other = 0, unexplained = 0;
    for (guint i = shown; i < why->shares->len; i++) {
        const PathShare *share = &array_index(why->shares, PathShare, i);
        *(share->kind == TIME_CPU ? &computing : &other) += share->time;
        functions += share->kind == TIME_CPU;
        ranges += share->is_range;
        unexplained += share->unexplained;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (functions > 1 && percent_of_wall(why, computing) >= LEAST_ADVISED_PERCENT) {
        add_words(text,
                  ranges > functions / 2 ? "in %n other ranges" : "computing in %n other functions",
                  functions);
        print_share(why, computing, text);
    } else {
        other += computing;
    }
    if (percent_of_wall(why, unexplained) >= LEAST_ADVISED_PERCENT) {
        print_share(why, unexplained,
                    g_string_assign(text, "in shorter waits; cause not recorded"));
        other -= unexplained;
    }
    if (percent_of_wall(why, other) >= LEAST_PERCENT)
        print_share(why, other, g_string_assign(text, "in smaller parts"));
}

static void print_programs(const Explanation *why)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; why->programs->len > 1 && i < MIN(why->programs->len, PROGRAMS_SHOWN); i++) {
        const PathShare *share = &array_index(why->programs, PathShare, i);
        if (percent_of_wall(why, share->time) < LEAST_PERCENT)
            break;
        add_words(text, i ? ", %s" : "By program: %s", share->name);
        g_string_append_printf(text, " %.0f%%", percent_of_wall(why, share->time));
    }
    if (text->len)
        print_paragraph(" ", g_string_append_c(text, '.')->str);
}

/* The flag that would record who ended the waits that break the chain. */
static const char *way_to_record(const Explanation *why)
{
    Report *report = why->waits->report;
    gboolean runs_go = FALSE, has_switches = FALSE;
    foreach(const WaitingThread, thread, why->waits->threads)
    {
        runs_go |= thread->runs_go;
        has_switches |= thread->history != NULL;
    }
    if (!report_is_from_weft(report) || report_unrecorded(report))
        return "This file does not say who ended a wait; a recording by weft profile does.";
    if (why->waits->is_attached)
        return "To record it, have weft launch the program, or as root add --ftrace "
               "sched/sched_waking.";
    if (!runs_go && !report_has_rows(report, "OSRT_API"))
        return "To record it, add -t +osrt; for a static program, --ftrace sched/sched_waking, "
               "which needs root.";
    if (!has_switches)
        return "To record it, use --sampler perf and --cpuctxsw process-tree.";
    return "To record it, add --ftrace sched/sched_waking, which needs root.";
}

static void print_doubts(const Explanation *why, gboolean shows_inferred)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean breaks = percent_of_wall(why, why->unexplained) >= LEAST_ADVISED_PERCENT;
    if (breaks)
        add_words(
            text,
            "Where the cause is not recorded, the chain breaks: other work may belong to it. ");
    if (shows_inferred)
        add_words(text, "What is inferred rests on timing alone, and is likely but not certain. ");
    /* Nothing records which GPU a collective waited for. */
    if (text->len && !breaks && why->gpu && why->gpu->in_collectives)
        g_string_truncate(text, text->len - 1);
    else if (text->len)
        g_string_append(text, way_to_record(why));
    else if (why->off_path.function)
        add_words(
            text,
            "%s has the most CPU time, %t, but is off that path: making it faster gains little.",
            why->off_path.function, why->off_path.time);
    if (text->len)
        print_paragraph(" ", text->str);
}

/* Where the time of a function's page faults is not known apart from its own, their number is. */
static void add_faults(GString *text, const Explanation *why, const PathShare *computing)
{
    enum {
        /* With fewer, they can hardly be a tenth of its time. */
        NS_FOR_EACH_FAULT = 20000,
    };
    foreach(const PathShare, share, why->shares)
    {
        if (share->kind == TIME_PAGE_FAULT && share->name == computing->name && !share->time &&
            share->faults * NS_FOR_EACH_FAULT > (double)computing->time)
            add_words(text, ", with about %n page faults", rounded_count(share->faults));
    }
}

static void print_path(const Explanation *why)
{
    print_heading("\nThe end had to wait for this chain of work, the critical path:");
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0;
    gboolean shows_inferred = FALSE;
    for (; shown < MIN(why->shares->len, room_for(why, SHARES_SHOWN)); shown++) {
        const PathShare *share = &array_index(why->shares, PathShare, shown);
        if (percent_of_wall(why, share->time) < LEAST_PERCENT)
            break;
        describe_share(text, why->waits, share);
        if (share->kind == TIME_CPU)
            add_faults(text, why, share);
        describe_owner(text, why, share);
        shows_inferred |= share_is_inferred(share) && !share_lacks_cpu(share);
        point_at_share(why, share);
        print_share(why, share->time, text);
    }
    print_rest(why, shown);
    print_programs(why);
    print_doubts(why, shows_inferred);
}

static void print_phase(const Explanation *why, GString *text, TimeWindow window,
                        const Array *shares)
{
    gint64 time = window.end - window.start;
    for (guint i = 0; shares && i < MIN(shares->len, PHASE_SHARES_SHOWN); i++) {
        const PathShare *share = &array_index(shares, PathShare, i);
        double percent = 100 * (double)share->time / (double)time;
        if (i && percent < 2 * LEAST_ADVISED_PERCENT)
            break;
        g_string_append_printf(text, "%s %.0f%% ", i ? ";" : ":", percent);
        describe_share(text, why->waits, share);
    }
    prose_point_at(window.start, window.end, 0);
    print_share(why, time, text);
}

static void print_outlier(const Explanation *why, const Outlier *outlier)
{
    const Repeats *repeats = why->repeats;
    const PathShare *share = &outlier->share;
    gint64 time = outlier->window.end - outlier->window.start;
    g_autoptr(GString) text = g_string_new(NULL);
    if (outlier->name)
        add_words(text, "%s", outlier->name);
    else
        add_words(text, "The %s at %t", repeats->name, outlier->window.start);
    add_words(text, " took %n times the median", (time + repeats->median / 2) / repeats->median);
    if (outlier->inside)
        add_words(text, ", in %s", outlier->inside);
    if (share->time && !(share->kind == TIME_CPU && share->name == outlier->inside)) {
        add_words(text, ": %t of it ", share->time);
        describe_share(text, why->waits, share);
    }
    prose_point_at(outlier->window.start, outlier->window.end, 0);
    print_timed("", time, g_string_append_c(text, '.'));
}

static void print_repeats(const Explanation *why)
{
    const Repeats *repeats = why->repeats;
    g_autoptr(GString) text = g_string_new(NULL);
    add_words(text, "The range %s ran %n times", repeats->name, repeats->count);
    if (repeats->thread_count > 1)
        add_words(text, " on %n threads", repeats->thread_count);
    add_words(text, ", with a median of %t:", repeats->median);
    print_heading(g_string_prepend_c(text, '\n')->str);
    g_string_truncate(text, 0);
    if (percent_of_wall(why, repeats->startup.end - repeats->startup.start) >= LEAST_PERCENT) {
        add_words(text,
                  !repeats->slow_count       ? "start-up, before the first"
                  : repeats->slow_count == 1 ? "start-up, with the first, which was slow"
                                             : "start-up, with the first %n, which were slow",
                  repeats->slow_count);
        print_phase(why, text, repeats->startup, repeats->startup_shares);
    }
    print_phase(why, g_string_assign(text, "steady state"), repeats->steady,
                repeats->steady_shares);
    for (gint64 i = 0; i < MIN(repeats->outlier_count, MOST_OUTLIERS); i++)
        print_outlier(why, &repeats->outliers[i]);
    if (repeats->outlier_count <= MOST_OUTLIERS)
        return;
    add_words(text, "Of such outliers there were %n in all.", repeats->outlier_count);
    print_paragraph(" ", text->str);
}

/* Whoever attaches to a process wants to know where its threads are, idle or not. */
static void print_other_long_waits(const Explanation *why, guint first)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint count = 0;
    for (guint i = first; i < why->groups->len; i++) {
        const WaitGroup *group = &array_index(why->groups, WaitGroup, i);
        const Wait *longest = group->longest;
        if (group->kind == TIME_NO_CPU || wait_is_untraced(longest) ||
            longest->end - longest->start < MIN(LONG_WAIT_NS, why->wall / 2) ||
            ++count > OTHER_WAITS_SHOWN)
            continue;
        if (count == 1)
            print_heading("\nOther long waits, which may only be for work:");
        describe_wait(text, why->waits, group);
        point_at_wait(why, group);
        print_timed("", group->time, text);
    }
    if (count <= OTHER_WAITS_SHOWN)
        return;
    add_words(text, "Not listed: %n more.", (gint64)count - OTHER_WAITS_SHOWN);
    print_paragraph(" ", text->str);
}

static void print_waits(const Explanation *why)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint shown = 0, passed = 0;
    gint64 times[WAIT_IDLE + 1] = {0};
    foreach(const WaitGroup, group, why->groups)
    {
        times[group->role] = saturating_add(times[group->role], group->time);
        passed += group->role == WAIT_DEADLOCK;
        if (group->role != WAIT_MATTERS || shown == room_for(why, WAITS_SHOWN) ||
            percent_of_wall(why, group->time) < LEAST_PERCENT)
            continue;
        if (!shown++)
            print_heading("\nThe longest waits, added up over threads:");
        describe_wait(text, why->waits, group);
        point_at_wait(why, group);
        print_timed("", group->time, text);
    }
    if (why->waits->is_attached) {
        print_other_long_waits(why, passed + shown);
        return;
    }
    if (percent_of_wall(why, times[WAIT_IDLE]) >= LEAST_PERCENT)
        add_words(text, "Not listed: %t in which idle workers waited for work", times[WAIT_IDLE]);
    if (percent_of_wall(why, times[WAIT_IN_BACKGROUND]) >= LEAST_PERCENT)
        add_words(text,
                  text->len ? ", and %t of other waits in the background"
                            : "Not listed: %t of waits in the background",
                  times[WAIT_IN_BACKGROUND]);
    if (text->len)
        print_paragraph(shown ? " " : "\n ", g_string_append_c(text, '.')->str);
}

static void print_advice(const Explanation *why)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean lacks_root = TRUE;
    for (guint i = 0; i < why->advice->len && (i < ADVICE_SHOWN || lacks_root); i++) {
        const Advice *advice = &array_index(why->advice, Advice, i);
        /* Waits pass time on from one to the next. What it was spent on is never left out. */
        gboolean is_root = !advice->group.count && !share_lacks_cpu(&advice->share);
        if (i >= ADVICE_SHOWN && !is_root)
            continue;
        lacks_root &= !is_root;
        if (percent_of_wall(why, advice->gain) < LEAST_ADVISED_PERCENT)
            break;
        if (i == 0)
            print_heading("\nWhat would shorten it, until another chain becomes the longest:");
        describe_advice(text, advice);
        if (advice->group.count)
            point_at_wait(why, &advice->group);
        else if (advice->share.longest.end)
            point_at_share(why, &advice->share);
        print_timed("up to", MIN(advice->gain, why->wall), text);
    }
}

static gboolean names_interpreted_java(const Explanation *why)
{
    for (guint i = 0; i < MIN(why->groups->len, WAITS_SHOWN); i++) {
        const WaitGroup *group = &array_index(why->groups, WaitGroup, i);
        if (group->role == WAIT_MATTERS && g_strcmp0(group->waiter, INTERPRETED_JAVA) == 0)
            return TRUE;
    }
    return FALSE;
}

static void print_what_is_missing(const Explanation *why)
{
    gboolean has_samples = FALSE, has_switches = FALSE;
    foreach(const WaitingThread, thread, why->waits->threads)
    {
        has_samples |= thread->samples->len > 0;
        has_switches |= thread->history != NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (!has_samples && !(why->waits->is_attached && has_switches))
        add_words(text, "Without samples of CPU time, functions are not named. ");
    if (!has_switches)
        add_words(text, "Without scheduling events, time with no free CPU is not seen. ");
    if (percent_of_wall(why, why->nameless) > LEAST_ADVISED_PERCENT)
        add_words(text, "Code without symbols goes by the name of its file. ");
    if (names_interpreted_java(why))
        add_words(
            text,
            "Java names only the methods that it has compiled, and with -Xcomp that is all. ");
    add_way_to_launch_sites(text, why);
    add_words(text, "For all of it: weft stats -r critical_path_sum,wait_sum");
    print_heading("");
    print_paragraph("", text->str);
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
    add_words(text,
              processes.count > 1 ? ", with %n threads in %n processes."
              : threads > 1       ? ", with %n threads."
                                  : ".",
              threads, (gint64)processes.count);
}

void print_explanation(const Explanation *why)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean of_processes = window_is_by_process(why->window) && !why->window.selection->by_thread;
    const char *part = window_has_gaps(why->window)   ? "Those instances took %t together."
                       : of_processes                 ? "What the filters leave took %t."
                       : why->whole < why->waits->end ? "That stretch took %t."
                                                      : NULL;
    add_words(text, part ?: "The run took %t", why->whole);
    if (!part)
        add_size(text, why->waits);
    if (why->wall < why->whole)
        add_words(
            text,
            "\nThe events that lead to its end cover %t, from %t on. What follows is about them.",
            why->wall, why->window.start);
    print_heading(text->str);
    print_out_of_memory(why);
    print_deadlocks(why);
    print_stuck_threads(why);
    print_gpu_use(why);
    print_path(why);
    if (why->repeats)
        print_repeats(why);
    print_waits(why);
    print_gil(why);
    print_advice(why);
    print_what_is_missing(why);
}
