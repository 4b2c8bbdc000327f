#include "analysis/waits/throttling.h"

#include "analysis/waits/gather.h"
#include "model/processes/usage.h"

enum {
    /* The kernel counts as it lets the cgroup go on, and a thread may get its CPU so much later. */
    SLACK_NS = 20000000,
    SHORTEST_NS = 500000,
};

/* The longest part of a wait in which none of the program's threads had that CPU. */
typedef struct {
    gint64 end, start;
    guint wait;
    gint64 throttled;
} Vacancy;

static Vacancy longest_vacancy(const SyncIndex *turns, SyncKey cpu, const Wait *wait)
{
    Vacancy longest = {0};
    for (gint64 until = wait->end; until > wait->start;) {
        const SyncEvent *turn = sync_index_last(turns, cpu, until - 1, NOBODY);
        gint64 from = turn ? MAX(turn->end, wait->start) : wait->start;
        if (from < until && until - from > longest.end - longest.start)
            longest = (Vacancy){until, from};
        until = turn ? turn->time : wait->start;
    }
    return longest;
}

/* A thread is throttled once in a period at most, so other programs explain the shorter ones. */
static void share_out(Array *vacancies, const CpuQuota *quota)
{
    guint first = first_at_time(vacancies, quota->start - SLACK_NS),
          end = first_at_time(vacancies, quota->end + SLACK_NS);
    gint64 left = quota->throttled_time;
    for (gint64 period = 0; left > 0 && period < MAX(quota->throttled_periods, 1); period++) {
        Vacancy *longest = NULL;
        for (guint i = first; i < end; i++) {
            Vacancy *each = &array_index(vacancies, Vacancy, i);
            if (!each->throttled && each->start < quota->end &&
                (!longest || each->end - each->start > longest->end - longest->start))
                longest = each;
        }
        if (!longest)
            return;
        longest->throttled = MIN(longest->end - longest->start, left);
        left -= longest->throttled;
    }
}

void split_off_throttling(Waits *waits, guint32 number, guint first, const Array *cpus,
                          const SyncIndex *turns)
{
    const WaitingThread *thread = waits_thread(waits, number);
    const Array *quotas = report_cpu_quota(waits->report, thread->id);
    g_autoptr(Array) vacancies = array_new(sizeof(Vacancy));
    for (guint i = first, found = 0; quotas->len && i < thread->waits->len; i++) {
        const Wait *wait = &array_index(thread->waits, Wait, i);
        if (wait->kind != TIME_NO_CPU)
            continue;
        SyncKey cpu = {global_id_host(thread->id), array_index(cpus, gint64, found++)};
        if (wait->end - wait->start < SHORTEST_NS)
            continue;
        Vacancy vacancy = longest_vacancy(turns, cpu, wait);
        vacancy.wait = i;
        array_append(vacancies, &vacancy, vacancy.end - vacancy.start >= SHORTEST_NS);
    }
    for (guint i = MAX(first_at_time(quotas, thread->start), 1) - 1,
               end = first_at_time(quotas, thread->end);
         vacancies->len && i < end; i++)
        share_out(vacancies, &array_index(quotas, CpuQuota, i));

    foreach(const Vacancy, vacancy, vacancies)
    {
        if (!vacancy->throttled)
            continue;
        Wait *before = &array_index(thread->waits, Wait, vacancy->wait), after = *before;
        before->end = vacancy->start;
        after.start = vacancy->start + vacancy->throttled;
        gather_wait(waits, number, TIME_NO_CPU, vacancy->start, after.start, LABEL_THROTTLED);
        array_add(thread->waits, after);
    }
}

gboolean quota_explains_delay(const Waits *waits, guint32 thread, gint64 start, gint64 end)
{
    if (end - start < SHORTEST_NS || !report_has_throttling(waits->report))
        return FALSE;
    const Array *quotas = report_cpu_quota(waits->report, waits_thread(waits, thread)->id);
    for (guint i = first_at_time(quotas, end);
         i-- && array_index(quotas, CpuQuota, i).end > MAX(start, end - SLACK_NS);) {
        gint64 throttled = array_index(quotas, CpuQuota, i).throttled_time;
        if (throttled >= (end - start) / 2)
            return TRUE;
    }
    return FALSE;
}

gint64 throttled_at_most(const Waits *waits, guint32 number, TimeWindow window)
{
    if (!report_has_throttling(waits->report))
        return 0;
    const WaitingThread *thread = waits_thread(waits, number);
    window = (TimeWindow){MAX(window.start, thread->start), MIN(window.end, thread->end)};
    const Array *quotas = report_cpu_quota(waits->report, thread->id);
    double time = 0;
    for (guint i = first_at_time(quotas, window.end);
         i-- && array_index(quotas, CpuQuota, i).end > window.start;) {
        const CpuQuota *quota = &array_index(quotas, CpuQuota, i);
        time += (double)window_overlap(window, quota->start, quota->end) *
                MIN((double)quota->throttled_time / (double)(quota->end - quota->start), 1);
    }
    return (gint64)MIN(time, (double)TIME_LIMIT);
}

QuotaUse quota_use(const Waits *waits, guint32 thread, TimeWindow window)
{
    QuotaUse use = {0};
    foreach(const CpuQuota, quota, report_cpu_quota(waits->report, waits_thread(waits, thread)->id))
    {
        if (!window_overlap(window, quota->start, quota->end))
            continue;
        use.cpus = quota->throttled_time || use.cpus <= 0 ? quota->cpus : use.cpus;
        use.periods = saturating_add(use.periods, quota->periods);
        use.throttled_periods = saturating_add(use.throttled_periods, quota->throttled_periods);
    }
    return use;
}
