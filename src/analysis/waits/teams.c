/*
 * Waits that a runtime makes by itself, as far as switches and samples show them: OpenMP's barriers
 * where it is not traced, Java's monitors, and Go's scheduler.
 */
#include "analysis/waits/gather.h"
#include "analysis/waits/runtimes.h"

enum {
    /* How many of its team's samples before a wait's end are searched for who kept it waiting. */
    SAMPLES_SEARCHED = 32,
    WAITS_SEARCHED = 64,
};

typedef struct {
    Waits *waits;
    guint8 *signs_of_stack;  /* RuntimeSigns, by sampled stack */
    guint8 *signs_of_thread; /* those of all its samples */
    gboolean *is_member;     /* by thread: of a team whose members wait for each other */
    Lists work;              /* for each process, an array of its members' samples of work */
} Teams;

typedef struct {
    gint64 time;
    guint32 thread, stack;
} Work;

static gboolean waits_for_team(const Wait *wait)
{
    return wait->kind == TIME_OPENMP_BARRIER || wait->kind == TIME_OPENMP_IDLE ||
           wait->kind == TIME_MONITOR;
}

/* Returns those of all stacks together. */
static RuntimeSigns read_signs(Teams *teams)
{
    const Stacks *stacks = teams->waits->sample_stacks;
    RuntimeSigns all = 0;
    /* Most programs have no such frame, and have far fewer frames than stacks. */
    gboolean has_any = FALSE;
    for (guint32 i = 0; i < stacks->frame_count && !has_any; i++)
        has_any = frame_is_openmp(&stacks->frames[i]) ||
                  g_str_has_prefix(stacks->frames[i].function, "runtime.");
    for (guint32 stack = 0; has_any && stack < stacks->stack_count; stack++)
        all |= teams->signs_of_stack[stack] = runtime_signs(stacks, stack);
    for (guint32 number = 0; all && number < teams->waits->threads->len; number++) {
        foreach(const Sample, sample, waits_thread(teams->waits, number)->samples)
        {
            teams->signs_of_thread[number] |= teams->signs_of_stack[sample->stack];
        }
        /* The thread that began a team may have had no part in its work. */
        const WaitingThread *thread = waits_thread(teams->waits, number);
        if (thread->creator != NOBODY && !thread_is_main(thread))
            teams->signs_of_thread[thread->creator] |=
                teams->signs_of_thread[number] & SEEN_IN_OPENMP;
    }
    return all;
}

static void name_waits_of_go(const Teams *teams)
{
    const Waits *waits = teams->waits;
    for (guint32 first = 0; first < waits->threads->len; first++) {
        if (!(teams->signs_of_thread[first] & SEEN_IN_GO))
            continue;
        for (WaitingThread *thread = waits_thread(waits, first); !thread->runs_go;
             thread = waits_thread(waits, thread->sibling)) {
            thread->runs_go = TRUE;
            foreach(Wait, wait, thread->waits)
            {
                wait->label = wait_is_untraced(wait) ? LABEL_GO_SCHEDULER : wait->label;
            }
        }
    }
}

/* What may come between two samples of one spin. A spinner yields its CPU, and at last blocks. */
static gboolean is_part_of_spin(const Waits *waits, const Wait *wait)
{
    return wait->kind == TIME_NO_CPU || wait_is_untraced(wait) ||
           g_str_equal(wait_name(waits, wait), "sched_yield");
}

/* From the spinning sample at `*next` to the next sign of work. Moves `*next` past its samples. */
static TimeWindow spin_from(const Teams *teams, const WaitingThread *thread, guint *next)
{
    const Sample *samples = (const Sample *)thread->samples->data;
    const Wait *waits = (const Wait *)thread->waits->data;
    gint64 reach = teams->waits->sample_period, time = samples[*next].time;
    guint position = first_at_time(thread->waits, time);
    TimeWindow spin = {MAX(time - reach / 2, thread->start), time};
    spin.start = MAX(spin.start, *next ? MIN(samples[*next - 1].time + 1, time) : spin.start);
    for (;;) {
        const Sample *sample = *next < thread->samples->len ? &samples[*next] : NULL;
        const Wait *wait = position < thread->waits->len ? &waits[position] : NULL;
        gboolean is_wait = wait && (!sample || wait->start < sample->time);
        gint64 then = is_wait ? wait->start : sample ? sample->time : thread->end;
        if (is_wait && is_part_of_spin(teams->waits, wait) && then - spin.end <= reach) {
            spin.end = MAX(spin.end, wait->end);
            position++;
        } else if (!is_wait && sample && teams->signs_of_stack[sample->stack] & SEEN_SPINNING) {
            spin.end = MAX(spin.end, sample->time);
            ++*next;
        } else {
            gboolean has_blocked = waits && position && waits[position - 1].end == spin.end;
            spin.end = has_blocked ? spin.end : MAX(MIN(spin.end + reach / 2, then), spin.end);
            return spin;
        }
    }
}

static void add_spins(const Teams *teams, guint32 number)
{
    WaitingThread *thread = waits_thread(teams->waits, number);
    g_autoptr(Array) spins = array_new(sizeof(TimeWindow));
    for (guint next = 0; next < thread->samples->len;) {
        const Sample *sample = &array_index(thread->samples, Sample, next);
        const Wait *around = thread_wait_at(thread, sample->time);
        if (!(teams->signs_of_stack[sample->stack] & SEEN_SPINNING) ||
            (around && !is_part_of_spin(teams->waits, around))) {
            next++;
            continue;
        }
        TimeWindow spin = spin_from(teams, thread, &next);
        array_add(spins, spin);
    }
    guint32 label =
        gather_label(teams->waits, report_intern(teams->waits->report, "[OpenMP's runtime]"), NULL);
    foreach(const TimeWindow, spin, spins)
    {
        gather_wait(teams->waits, number, TIME_OPENMP_BARRIER, spin->start, spin->end, label)
            ->is_unfinished = spin->end >= thread->end;
    }
    keep_outermost_waits(thread);
}

static void list_work(Teams *teams)
{
    for (guint32 number = 0; number < teams->waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(teams->waits, number);
        if (!teams->is_member[number])
            continue;
        Array *work = lists_get(&teams->work, KEY_OF(global_id_process(thread->id)));
        foreach(const Sample, sample, thread->samples)
        {
            if (!(teams->signs_of_stack[sample->stack] & SEEN_SPINNING))
                array_append(work, &(Work){sample->time, number, sample->stack}, 1);
        }
    }
    foreach(Array *, work, teams->work.all) sort_by_time(*work);
}

/* The stretch around `time`, and within `limits`, in which it did not wait for its team. */
static TimeWindow work_around(const WaitingThread *thread, gint64 time, TimeWindow limits)
{
    const Wait *waits = (const Wait *)thread->waits->data;
    guint after = first_at_time(thread->waits, time);
    TimeWindow work = {MAX(limits.start, thread->start), MIN(limits.end, thread->end)};
    for (guint i = after; i-- && after - i < WAITS_SEARCHED && waits[i].end > work.start;) {
        if (waits_for_team(&waits[i]) || wait_is_untraced(&waits[i]))
            work.start = waits[i].end;
    }
    for (guint i = after;
         i < thread->waits->len && i - after < WAITS_SEARCHED && waits[i].start < work.end; i++) {
        if (waits_for_team(&waits[i]) || wait_is_untraced(&waits[i]))
            work.end = waits[i].start;
    }
    return work;
}

/* Of those at work at its end, the others were let go with it. The late one had been so longest. */
static void blame_late_member(Teams *teams, guint32 number, Wait *wait)
{
    const WaitingThread *thread = waits_thread(teams->waits, number);
    const Array *list = lists_get(&teams->work, KEY_OF(global_id_process(thread->id)));
    TimeWindow limits = {wait->start, wait->end}, longest = {G_MAXINT64};
    const Work *late = NULL;
    guint after = first_at_time(list, wait->end);
    for (guint i = after; i-- && after - i < SAMPLES_SEARCHED;) {
        const Work *work = &array_index(list, Work, i);
        if (work->time <= wait->start)
            break;
        if (work->thread == number || (late && work->thread == late->thread))
            continue;
        TimeWindow around =
            work_around(waits_thread(teams->waits, work->thread), work->time, limits);
        if (around.start < longest.start) {
            late = work;
            longest = around;
        }
    }
    /* The thread that began the team may be in a call, where it has no samples. */
    guint32 cause = late ? late->thread : wait->kind == TIME_MONITOR ? NOBODY : thread->creator;
    if (!late && cause != NOBODY) {
        const WaitingThread *creator = waits_thread(teams->waits, cause);
        longest = work_around(creator, wait->start + (wait->end - wait->start) / 2, limits);
        if (global_id_process(creator->id) != global_id_process(thread->id) ||
            longest.end - longest.start <= (wait->end - wait->start) / 2)
            return;
    }
    if (!wait_set_cause(wait, cause, longest.end))
        return;
    wait->is_inferred = TRUE;
    if (wait->kind == TIME_MONITOR)
        return;
    gboolean is_serial =
        cause == thread->creator && !(late && teams->signs_of_stack[late->stack] & SEEN_IN_OPENMP);
    wait->kind = is_serial ? TIME_OPENMP_IDLE : TIME_OPENMP_BARRIER;
}

static void blame_in_teams(Teams *teams, gboolean openmp_is_traced)
{
    for (guint32 number = 0; number < teams->waits->threads->len; number++) {
        if (!teams->is_member[number])
            continue;
        gboolean infers_openmp =
            !openmp_is_traced && teams->signs_of_thread[number] & SEEN_IN_OPENMP;
        foreach(Wait, wait, waits_thread(teams->waits, number)->waits)
        {
            gboolean is_openmp =
                infers_openmp && (wait->kind == TIME_OPENMP_BARRIER || wait_is_untraced(wait));
            if (is_openmp && wait->is_unfinished && wait->kind == TIME_OPENMP_BARRIER)
                wait->kind = TIME_OPENMP_IDLE;
            if ((is_openmp || wait->kind == TIME_MONITOR) && wait->cause == NOBODY &&
                !wait->is_unfinished)
                blame_late_member(teams, number, wait);
        }
    }
}

/* Returns whether any is a monitor. */
static gboolean find_locks(Teams *teams)
{
    const Waits *waits = teams->waits;
    /* For each stack, its kind as a condition variable, futex and mutex; TIME_CPU until known. */
    g_autofree guint8 *kinds = g_new0(guint8, 3 * (size_t)waits->stacks->stack_count);
    gboolean has_monitors = FALSE;
    for (guint32 number = 0; waits->stacks->stack_count > 1 && number < waits->threads->len;
         number++) {
        foreach(Wait, wait, waits_thread(waits, number)->waits)
        {
            size_t form = (wait->kind == TIME_FUTEX) + 2 * (wait->kind == TIME_MUTEX);
            if (!form && wait->kind != TIME_CONDITION)
                continue;
            guint8 *kind = &kinds[3 * (size_t)wait->stack + form];
            wait->kind = *kind = *kind ?: lock_behind(waits->stacks, wait->stack, wait->kind);
            if (wait->kind != TIME_MONITOR)
                continue;
            has_monitors = teams->is_member[number] = TRUE;
            if (wait->cause != NOBODY)
                teams->is_member[wait->cause] = TRUE;
        }
    }
    return has_monitors;
}

void add_waits_of_runtimes(Waits *waits)
{
    g_autofree guint8 *signs_of_stack = g_new0(guint8, waits->sample_stacks->stack_count);
    g_autofree guint8 *signs_of_thread = g_new0(guint8, waits->threads->len);
    g_autofree gboolean *is_member = g_new0(gboolean, waits->threads->len);
    Teams teams = {waits, signs_of_stack, signs_of_thread, is_member, lists_init(sizeof(Work))};
    gboolean has_teams = find_locks(&teams);
    if (read_signs(&teams) & SEEN_IN_GO)
        name_waits_of_go(&teams);
    gboolean openmp_is_traced =
        report_has_rows(waits->report, "OPENMP_EVENT_KIND_PARALLEL") ||
        report_has_rows(waits->report, "OPENMP_EVENT_KIND_SYNC_REGION_WAIT");
    for (guint32 number = 0; !openmp_is_traced && number < waits->threads->len; number++) {
        if (signs_of_thread[number] & SEEN_SPINNING)
            add_spins(&teams, number);
        if (signs_of_thread[number] & SEEN_IN_OPENMP)
            has_teams = is_member[number] = TRUE;
    }
    if (has_teams) {
        list_work(&teams);
        blame_in_teams(&teams, openmp_is_traced);
    }
    lists_clear(&teams.work);
}
