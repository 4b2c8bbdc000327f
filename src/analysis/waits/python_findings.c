/* Who held the GIL and who lost by it, threads that are stuck for good, and advice for Python. */
#include "analysis/waits/python.h"
#include "model/mpi/messages.h"

enum {
    /* Threads are not called stuck until the last has waited this long. */
    STUCK_NS = 200000000,
};

static int compare_gil_shares(const void *left, const void *right)
{
    return COMPARE(((const GilShare *)right)->time, ((const GilShare *)left)->time);
}

/* By function if they are holders, and otherwise by thread. Libraries' threads count if the end
 * needed them. */
static Array *gil_shares(const Waits *waits, const Array *parts, gboolean of_holders)
{
    g_auto(Groups) pairs = groups_init(sizeof(gint64), NULL);
    g_auto(Groups) shares = groups_init(sizeof(GilShare), NULL);
    foreach(const WaitGroup, part, parts)
    {
        if (part->kind != TIME_GIL ||
            (waits_thread(waits, part->thread)->is_helper && !part->is_on_path) ||
            (of_holders && part->longest->cause == NOBODY))
            continue;
        const char *function = of_holders ? part->cause : part->waiter;
        guint32 thread = of_holders ? part->longest->cause : part->thread;
        gint64 *pair = groups_get(&pairs, KEY_OF((gintptr)function, thread));
        GilShare *share = groups_get(&shares, KEY_OF(of_holders ? (gintptr)function : thread));
        share->thread_count += !*pair;
        share->time = saturating_add(share->time, part->time);
        *pair = saturating_add(*pair, part->time);
        if (*pair > share->largest) {
            share->largest = *pair;
            share->function = function;
            share->thread = thread;
            share->longest = part->longest;
        }
    }
    Array *list = array_ref(shares.records);
    sort_array(list, compare_gil_shares);
    return list;
}

/* It has no timeout, and nothing outside the program can end it. */
static gboolean needs_another_thread(const Waits *waits, const Wait *wait)
{
    const char *name = wait_name(waits, wait);
    return wait->is_unfinished &&
           (g_str_equal(name, "sem_wait") || g_str_equal(name, "pthread_cond_wait") ||
            g_str_equal(name, "pthread_mutex_lock") || g_str_equal(name, "futex") ||
            g_str_equal(name, "pthread_join") || wait->kind == TIME_CHILD);
}

static gboolean all_are_stuck(const Waits *waits)
{
    foreach(const WaitingThread, thread, waits->threads)
    {
        const Wait *last = thread_wait_before(thread, G_MAXINT64);
        gboolean waits_on = last && last->is_unfinished;
        if (waits_on ? !needs_another_thread(waits, last) || last->start > waits->end - STUCK_NS
                     : thread->end > waits->end - STUCK_NS)
            return FALSE;
    }
    return TRUE;
}

static Array *stuck_threads(const Waits *waits, const Array *parts)
{
    Array *stuck = array_new(sizeof(WaitGroup));
    if (!report_shows_python_frames(waits->report) || !all_are_stuck(waits))
        return stuck;
    foreach(const WaitGroup, part, parts)
    {
        if (part->role == WAIT_DEADLOCK)
            return array_set_size(stuck, 0);
        if (part->longest->is_unfinished && python_name_place(part->waiter))
            array_append(stuck, part, 1);
    }
    return array_set_size(stuck, stuck->len > 1 ? stuck->len : 0);
}

PythonFindings python_findings(const Waits *waits, const Array *parts)
{
    PythonFindings findings = {0, gil_shares(waits, parts, TRUE), gil_shares(waits, parts, FALSE),
                               stuck_threads(waits, parts)};
    if (report_shows_python_frames(waits->report)) {
        foreach(const GilShare, share, findings.waiters) findings.time =
            saturating_add(findings.time, share->time);
    }
    return findings;
}

void python_findings_clear(PythonFindings *findings)
{
    array_unref(findings->holders);
    array_unref(findings->waiters);
    array_unref(findings->stuck);
}

#define FOR_OWN_CODE \
    "Make %s faster, move its loop into NumPy or compiled code, or use more processes."
#define FOR_A_LIBRARY "%s spends that time in a library. Call it less often, or with less to do."
#define FOR_THE_LOOP \
    "No other task can run during %s. Await something in its place, or move it to a thread with " \
    "asyncio.to_thread."
#define FOR_THE_GIL \
    "Threads wait for the GIL while %s holds it. Use processes, a free-threaded Python, or code " \
    "that releases it."
#define FOR_IMPORTS "Import less, or later. The slowest import is at %s."
#define FOR_COLLECTIONS \
    "Collect garbage less often, or exempt what lives long with gc.freeze(). Most is in %s."
#define FOR_A_LOADER \
    "The DataLoader's workers cannot keep up, in %s. Make that faster, or raise num_workers."
#define FOR_SENDING \
    "%s sends data to another process through a pipe. Send less, or use shared memory."
#define FOR_A_STRAGGLER "The other ranks wait for %s, which is late, in %s. Even out their work."

static gboolean name_has(const char *name, const char *words)
{
    const char *place = python_name_place(name);
    return place && strstr(place, words);
}

/* Imports and collections happen on many lines, and as computing, calls and page faults. */
static void add_up(Array *list, const Array *shares, const char *words, const char *text)
{
    Advice advice = {.text = text};
    foreach(const PathShare, share, shares)
    {
        if (share_lacks_cpu(share) || !name_has(share->name, words))
            continue;
        advice.gain += share->time;
        advice.share.samples += share->samples;
        if (!advice.names[0] && share->kind == TIME_CPU)
            advice.names[0] = share->name;
    }
    array_append(list, &advice, advice.names[0] != NULL);
}

/* The wait, of another process, that was mostly for `function`. */
static const WaitGroup *waiting_for(const Waits *waits, const Array *parts, const char *function)
{
    const WaitGroup *longest = NULL;
    foreach(const WaitGroup, part, parts)
    {
        if (part->cause == function && part->role == WAIT_MATTERS &&
            part->cause_process != global_id_process(waits_thread(waits, part->thread)->id) &&
            python_name_place(part->waiter) && (!longest || part->time > longest->time))
            longest = part;
    }
    return longest;
}

static void reword_computing(Advice *advice, const Waits *waits, const Array *parts)
{
    const char *name = advice->share.name;
    const WaitGroup *wait = waiting_for(waits, parts, name);
    advice->text = name_has(name, IN_LIBRARY) ? FOR_A_LIBRARY : FOR_OWN_CODE;
    if (wait && name_has(wait->waiter, "DataLoader")) {
        advice->text = FOR_A_LOADER;
    } else if (wait && report_rank(waits->report, waits_thread(waits, wait->thread)->id) >= 0 &&
               report_rank(waits->report, wait->cause_process) >= 0) {
        advice->text = FOR_A_STRAGGLER;
        advice->names[0] = waits_program_name(waits, wait->cause_process);
        advice->names[1] = name;
    }
}

void adapt_advice_to_python(Array *list, const Waits *waits, const Array *shares,
                            const Array *parts)
{
    if (!report_shows_python_frames(waits->report))
        return;
    g_autoptr(Array) holders = gil_shares(waits, parts, TRUE);
    foreach(Advice, advice, list)
    {
        const char *name = share_lacks_cpu(&advice->share) ? NULL : advice->share.name;
        if (advice->group.count && advice->group.kind == TIME_GIL && holders->len) {
            advice->text = FOR_THE_GIL;
            advice->names[0] = array_index(holders, GilShare, 0).function;
        } else if (name_has(name, IMPORTING) || name_has(name, COLLECTING)) {
            advice->gain = 0;
        } else if (name_has(name, BLOCKING_LOOP) && advice->share.kind != TIME_GIL) {
            advice->text = FOR_THE_LOOP;
            advice->names[0] = name;
        } else if (advice->share.kind == TIME_IO && name_has(name, IN_LIBRARY "multiprocessing.")) {
            advice->text = FOR_SENDING;
        } else if (advice->share.kind == TIME_CPU && python_name_place(name)) {
            reword_computing(advice, waits, parts);
        }
    }
    add_up(list, shares, IMPORTING, FOR_IMPORTS);
    add_up(list, shares, COLLECTING, FOR_COLLECTIONS);
}
