/* Time spent waiting for locks, by the function that asked for them. */
#include "analysis/rules/run.h"
#include "model/events/call_filter.h"
#include "model/stacks/stacks.h"

/* Not condition variables, semaphores or bare futexes: there, waiting is the purpose. */
#define LOCK_FUNCTIONS \
    "^(pthread_(mutex|rwlock|spin)_(timed|clock)?(rd|wr)?lock|mtx_(timed)?lock|flock|lockf(64)?" \
    "|flockfile)$"

typedef struct {
    TimeWindow span;
    gint64 thread;
    const char *call;
    const Frame *caller; /* NULL without a stack */
} Wait;

typedef struct {
    gint64 time, count, thread_count;
    gint64 longest_time;
    Wait longest;
} Site;

typedef struct {
    TimeWindow window;
    KeySet keys;
    KeySet threads; /* each pair of a site and a thread that waited there */
    Array *sites;
} Sites;

static void add_wait(Sites *sites, Wait wait)
{
    gint64 time = window_overlap(sites->window, wait.span.start, wait.span.end);
    if (time == 0)
        return;
    const Frame *caller = wait.caller ?: &(Frame){0};
    guint32 number =
        key_set_add(&sites->keys, KEY_OF(global_id_process(wait.thread), (gintptr)wait.call,
                                         (gintptr)caller->function, (gintptr)caller->module));
    Site *site = array_slot(sites->sites, number);
    site->time = saturating_add(site->time, time);
    site->count++;
    guint32 known = sites->threads.count;
    site->thread_count += key_set_add(&sites->threads, KEY_OF(number, wait.thread)) == known;
    if (time > site->longest_time) {
        site->longest_time = time;
        site->longest = wait;
    }
}

/* FALSE if the table has no rows. */
static gboolean add_locks(Sites *sites, Report *report, const char *table, const char *pattern)
{
    g_auto(CallFilter) locks = call_filter_new(report, pattern);
    const Stacks *stacks = NULL;
    g_autoptr(EventScan) scan = event_scan_new(report, timed_table(table), sites->window,
                                               WITH_THREAD | WITH_FUNCTION | WITH_CALLCHAIN, NULL);
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        if (!call_filter_match(&locks, call->name))
            continue;
        stacks = stacks ?: report_stacks(report, STACKS_OF_OS_CALLS);
        add_wait(sites, (Wait){{call->start, call->end},
                               call->thread,
                               call->name,
                               stacks_own_caller(stacks, stacks_find(stacks, call->callchain))});
    }
    return report_has_rows(report, table);
}

static void report_site(RuleRun *run, const Site *site)
{
    const Wait *longest = &site->longest;
    RULE_FOUND(
        run, finding_on_thread(site->time, longest->span, longest->thread), value_int(site->time),
        value_int(site->count), value_int(site->thread_count), value_int(site->longest_time),
        CALL_SITE_CELLS(longest->span.start, longest->thread, longest->call, longest->caller));
}

static gboolean find_contention(RuleRun *run)
{
    g_autoptr(Array) all = array_new(sizeof(Site));
    Sites sites = {run->window, .sites = all};
    gboolean has_data = add_locks(&sites, run->report, "OSRT_API", LOCK_FUNCTIONS);
    has_data |= add_locks(&sites, run->report, "OPENMP_EVENT_KIND_MUTEX_WAIT", "(.*)");
    key_set_clear(&sites.keys);
    key_set_clear(&sites.threads);

    for (guint i = 0; i < all->len; i++) {
        if ((double)array_index(all, Site, i).time >= run->options[0] * 1e6)
            report_site(run, &array_index(all, Site, i));
    }
    return has_data;
}

const Rule lock_contention_rule = {
    .name = "lock_contention",
    .title = "Lock Contention",
    .problem = "Threads waited here for a lock that another held. Start and TID are those of the "
               "longest wait. Waits too short to have a stack have no caller.",
    .advice = "Move work, and above all I/O, out from under the lock; split it by key or by "
              "thread; or take it once for a batch. A lower --osrt-backtrace-threshold names "
              "more callers.",
    .needs = "OS calls",
    .options = {{"time", 1, 0, 1e9, "The waits of one caller add up to this many milliseconds"}},
    .columns = (const TableColumn[]){{"Waiting", COLUMN_TIME},
                                     {"Waits", COLUMN_COUNT},
                                     {"Threads", COLUMN_COUNT},
                                     {"Longest", COLUMN_TIME},
                                     CALL_SITE_COLUMNS,
                                     {0}},
    .find = find_contention,
};
