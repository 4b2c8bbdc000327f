#include "analysis/waits/waits.h"

#include "model/mpi/messages.h"
#include "model/processes/processes.h"

enum {
    /* Samples may stand for less than a thread's time by this many periods, and this share. */
    SLACK_PERIODS = 5,
    SLACK_PERCENT = 15,
};

const char *time_kind_name(TimeKind kind)
{
#define TIME_KIND_NAME(id, name) name,
    static const char *const names[] = {TIME_KINDS(TIME_KIND_NAME)};
    return names[kind];
}

const char *waits_program_name(const Waits *waits, gint64 global_id)
{
    Report *report = waits->report;
    gint64 rank = report_rank(report, global_id);
    if (rank >= 0)
        return report_intern_printf(report, "rank %jd", (intmax_t)rank);
    return report_process_label(report, global_id);
}

const Wait *thread_wait_before(const WaitingThread *thread, gint64 time)
{
    guint after = first_at_time(thread->waits, time);
    return after ? &array_index(thread->waits, Wait, after - 1) : NULL;
}

const Wait *thread_wait_at(const WaitingThread *thread, gint64 time)
{
    const Wait *wait = thread_wait_before(thread, saturating_add(time, 1));
    return wait && wait->end > time ? wait : NULL;
}

const Wait *thread_interruption_before(const WaitingThread *thread, gint64 time)
{
    guint after = thread->interruptions->len ? first_at_time(thread->interruptions, time) : 0;
    return after ? &array_index(thread->interruptions, Wait, after - 1) : NULL;
}

const ActivitySpan *thread_last_blocked(const WaitingThread *thread, gint64 start, gint64 end)
{
    const Array *spans = thread->history ? thread->history->spans : NULL;
    for (guint i = spans ? first_at_time(spans, end) : 0; i--;) {
        const ActivitySpan *span = &array_index(spans, ActivitySpan, i);
        if (span->end <= start)
            break;
        if (span->activity >= ACTIVITY_BLOCKED)
            return span;
    }
    return NULL;
}

guint thread_first_sample(const WaitingThread *thread, gint64 time)
{
    return first_at_time(thread->samples, time);
}

const Sample *thread_nearest_sample(const WaitingThread *thread, gint64 time, gint64 first,
                                    gint64 last)
{
    guint after = thread_first_sample(thread, time);
    const Sample *samples = (const Sample *)thread->samples->data, *nearest = NULL;
    if (after < thread->samples->len && samples[after].time <= last)
        nearest = &samples[after];
    if (after && samples[after - 1].time >= first &&
        (!nearest ||
         time_between(samples[after - 1].time, time) < time_between(time, nearest->time)))
        nearest = &samples[after - 1];
    return nearest;
}

gint64 waits_sampled_time(const Waits *waits, double weight, gint64 time)
{
    double period = (double)waits->sample_period, covered = weight * period;
    gboolean falls_short =
        period > 0 && covered < (double)time * (100 - SLACK_PERCENT) / 100 - SLACK_PERIODS * period;
    return weight == 0 ? 0 : falls_short ? (gint64)covered : time;
}
