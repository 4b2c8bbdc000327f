#include "model/mpi/ranks.h"

#include <math.h>

#include "base/containers/arrays.h"
#include "base/containers/sorting.h"
#include "model/events/thread_states.h"
#include "model/mpi/messages.h"

#include "model/processes/processes.h"

enum {
    BY_UID,
    BY_HANDLE,
};

typedef struct {
    KeySet process_keys;
    Array *processes; /* RankProcess */
    KeySet member_keys;
    Array *members; /* Membership */
} Ranks;

static void read_processes(Report *report, Ranks *ranks)
{
    g_autoptr(Scan) scan = scan_new(report, "MPI_RANKS", "globalTid, rank");
    for (const ScanValue *row; (row = scan_next(scan));) {
        gint64 process = global_id_process(row[0].integer);
        guint32 number = key_set_add(&ranks->process_keys, KEY_OF(process));
        ((RankProcess *)array_slot(ranks->processes, number))->rank = row[1].integer;
    }
}

typedef struct {
    gint64 start;
    guint32 process;
} Arrival;

static int compare_arrivals(gconstpointer left, gconstpointer right)
{
    const Arrival *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static gboolean has_repeated_rank(const Ranks *ranks)
{
    g_auto(KeySet) seen = {0};
    for (guint i = 0; i < ranks->processes->len; i++)
        key_set_add(&seen, KEY_OF(array_index(ranks->processes, RankProcess, i).rank));
    return seen.count < ranks->processes->len;
}

/* Not every launcher gives its jobs an id. The nth process to be rank 3 is then of the nth job. */
static void number_jobs(Report *report, Ranks *ranks)
{
    g_autoptr(Array) arrivals = array_new(sizeof(Arrival));
    for (guint32 i = 0; i < ranks->processes->len; i++)
        array_add(arrivals, ((Arrival){G_MAXINT64, i}));
    g_autoptr(Scan) scan = scan_new(report, "MPI_OTHER_EVENTS", "globalTid, start");
    for (const ScanValue *row; (row = scan_next(scan));) {
        guint32 i = key_set_find(&ranks->process_keys, KEY_OF(global_id_process(row[0].integer)));
        if (i != KEY_ABSENT && row[1].integer < array_index(arrivals, Arrival, i).start)
            array_index(arrivals, Arrival, i).start = row[1].integer;
    }
    sort_array(arrivals, compare_arrivals);

    g_auto(KeySet) seen = {0};
    g_autoptr(Array) counts = array_new(sizeof(gint32));
    for (guint i = 0; i < arrivals->len; i++) {
        RankProcess *process =
            &array_index(ranks->processes, RankProcess, array_index(arrivals, Arrival, i).process);
        gint32 *count = array_slot(counts, key_set_add(&seen, KEY_OF(process->rank)));
        process->job = (*count)++;
    }
}

/* Whether a communicator's id has turned up twice in one rank, so that it names no single job. */
static gboolean read_members(Report *report, Ranks *ranks)
{
    enum {
        RANK,
        UID,
        HANDLE,
        LOCAL_RANK,
        ROOT,
        ROOT_UID,
        MEMBERS
    };
    gboolean repeats = FALSE;
    g_autoptr(Scan) scan =
        scan_new(report, "MPI_COMMUNICATORS",
                 "rank, commUid, commHandle, localRank, groupRoot, groupRootUid, members");
    for (const ScanValue *row; (row = scan_next(scan));) {
        gboolean has_uid = !scan_is_null(&row[UID]);
        Membership member = {
            .communicator = has_uid ? row[UID].integer
                                    : (gint64)((guint64)row[ROOT].integer << 32 ^
                                               (guint64)row[ROOT_UID].integer),
            .local_rank = (gint32)row[LOCAL_RANK].integer,
        };
        if (report_is_from_weft(report) && row[MEMBERS].text && !scan_is_null(&row[ROOT])) {
            gint64 first_peer = g_ascii_strtoll(row[MEMBERS].text, NULL, 10);
            member.joins_groups = first_peer != row[ROOT].integer;
            member.in_second_group = first_peer < row[ROOT].integer;
        }
        guint32 number =
            key_set_add(&ranks->member_keys, KEY_OF(row[RANK].integer, has_uid ? BY_UID : BY_HANDLE,
                                                    row[has_uid ? UID : HANDLE].integer));
        repeats |= number < ranks->members->len;
        *(Membership *)array_slot(ranks->members, number) = member;
    }
    return repeats;
}

static void *load_ranks(Report *report)
{
    Ranks *ranks = g_new0(Ranks, 1);
    ranks->processes = array_new(sizeof(RankProcess));
    ranks->members = array_new(sizeof(Membership));
    read_processes(report, ranks);
    gboolean ids_repeat = read_members(report, ranks);
    if ((ids_repeat || !ranks->members->len) && has_repeated_rank(ranks))
        number_jobs(report, ranks);
    return ranks;
}

static void free_ranks(void *data)
{
    Ranks *ranks = data;
    key_set_clear(&ranks->process_keys);
    key_set_clear(&ranks->member_keys);
    array_unref(ranks->processes);
    array_unref(ranks->members);
    g_free(ranks);
}

static const ReportCache ranks_cache = {load_ranks, free_ranks};

const RankProcess *rank_process(Report *report, gint64 global_id)
{
    const Ranks *ranks = report_cached(report, &ranks_cache);
    guint32 number = key_set_find(&ranks->process_keys, KEY_OF(global_id_process(global_id)));
    return number == KEY_ABSENT ? NULL : &array_index(ranks->processes, RankProcess, number);
}

typedef struct {
    gint64 start; /* first, to sort by */
    gint64 process, rank;
    double running_time;
} Candidate;

static Groups read_candidates(Report *report)
{
    Groups candidates = groups_init(sizeof(Candidate), NULL);
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        gint64 process = global_id_process(history->thread);
        gint64 rank = report_launch_rank(report, process);
        if (rank < 0)
            continue;
        Candidate *candidate = groups_get(&candidates, &process, 1);
        if (!candidate->process || history->start < candidate->start)
            *candidate = (Candidate){history->start, process, rank, candidate->running_time};
        candidate->running_time += (double)MAX(history->running_time, 0);
        foreach(const ActivitySpan, span, history->spans)
        {
            if (span->activity == ACTIVITY_RUNNING)
                candidate->running_time += (double)time_between(span->start, span->end);
        }
    }
    return candidates;
}

/*
 * A wrapper script and the workers of a rank have its variable too. The rank itself is the first of
 * them to start that does a real share of the work. The result has those that are not it.
 */
static void *load_helpers(Report *report)
{
    g_auto(Groups) candidates = read_candidates(report);
    g_auto(Groups) busiest = groups_init(sizeof(double), NULL);
    foreach(const Candidate, each, candidates.records)
    {
        double *most = groups_get(&busiest, &each->rank, 1);
        *most = MAX(*most, each->running_time);
    }
    sort_by_time(candidates.records);
    KeySet *helpers = g_new0(KeySet, 1);
    foreach(const Candidate, each, candidates.records)
    {
        double *most = groups_get(&busiest, &each->rank, 1);
        if (each->running_time < *most / 10)
            key_set_add(helpers, &each->process, 1);
        else
            *most = INFINITY;
    }
    return helpers;
}

static void free_helpers(void *helpers)
{
    key_set_clear(helpers);
    g_free(helpers);
}

gint64 report_rank(Report *report, gint64 global_id)
{
    const Ranks *ranks = report_cached(report, &ranks_cache);
    if (ranks->processes->len) {
        const RankProcess *process = rank_process(report, global_id);
        return process ? process->rank : -1;
    }
    static const ReportCache helpers = {load_helpers, free_helpers};
    gint64 rank = report_launch_rank(report, global_id);
    return rank >= 0 && key_set_find(report_cached(report, &helpers),
                                     KEY_OF(global_id_process(global_id))) == KEY_ABSENT
               ? rank
               : -1;
}

gboolean rank_membership(Report *report, const RankProcess *process, const ScanValue *uid,
                         const ScanValue *handle, Membership *ret)
{
    const Ranks *ranks = report_cached(report, &ranks_cache);
    /* A file that lists no communicators is taken to use the world alone. */
    if (!ranks->members->len) {
        *ret = (Membership){.communicator = uid->integer, .local_rank = (gint32)process->rank};
        return TRUE;
    }
    gboolean has_uid = !scan_is_null(uid);
    if (!has_uid && report_is_from_weft(report))
        return FALSE;
    guint32 number =
        key_set_find(&ranks->member_keys, KEY_OF(process->rank, has_uid ? BY_UID : BY_HANDLE,
                                                 has_uid ? uid->integer : handle->integer));
    if (number != KEY_ABSENT)
        *ret = array_index(ranks->members, Membership, number);
    return number != KEY_ABSENT;
}
