#include "cli/flags/profile_events.h"

#include "base/error.h"
#include "record/core/clock.h"
#include "record/sources/events/counter_list.h"

enum {
    LONGEST_INTERVAL_MS = 3600000,
    /* The kernel would lengthen a shorter one without a word. */
    SHORTEST_CLOCK_PERIOD = 10000,
};

const Flag event_flags[] = {
    {"counters", 0, FLAG_REPEATED, offsetof(EventFlags, counters), "LIST",
     "Count these events or sets; 'weft events' lists them"},
    {"event-sampling-interval", 0, FLAG_NUMBER, offsetof(EventFlags, interval_ms), "MS",
     "How often counters are read (10)"},
    {"sample-event", 0, FLAG_TEXT, offsetof(EventFlags, sample_event), "EVENT[@PERIOD]",
     "Sample stacks on this event, such as page-faults, in place of CPU time"},
    {"ftrace", 0, FLAG_LIST, offsetof(EventFlags, tracepoints), "LIST",
     "Record kernel tracepoints, such as sched/sched_switch,block/*"},
    {0},
};

/* Job scripts turn a feature off in these ways. */
static gboolean is_off(const char *text)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    return g_strv_contains((const char *[]){"", "none", "false", "no", "off", "0", NULL}, word);
}

static gboolean is_off_list(GStrv list)
{
    return !list || !list[0] || (!list[1] && is_off(list[0]));
}

static gboolean read_counters(const EventFlags *flags, RecordOptions *options, GError **error)
{
    if (is_off_list(flags->counters))
        return TRUE;
    if (flags->interval_ms < 1 || flags->interval_ms > LONGEST_INTERVAL_MS)
        return fail_usage(error, "--event-sampling-interval takes 1 to %d milliseconds",
                          LONGEST_INTERVAL_MS);
    options->counter_interval_ns = (gint64)(flags->interval_ms * MILLISECOND);
    options->counters = counter_list_parse((const char *const *)flags->counters, error);
    return options->counters != NULL;
}

static gboolean read_sample_event(const char *text, RecordOptions *options, GError **error)
{
    if (!text || is_off(text))
        return TRUE;
    if (options->sampler == SAMPLER_NONE || options->sampler == SAMPLER_TIMER)
        return fail_usage(error, "--sample-event cannot go with %s",
                          options->sampler == SAMPLER_NONE ? "--sample none" : "--sampler timer");
    g_auto(GStrv) items = event_split_list(text);
    if (g_strv_length(items) > 1 || event_set_called(text))
        return fail_usage(error, "--sample-event takes one event; --counters takes several");
    const EventSpec *event = options->sample_event =
        event_parse_with_period(text, &options->sample_period, error);
    if (!event)
        return FALSE;
    if (event->is_cha || event->boxes->len)
        return fail_with(error,
                         "cannot sample on %s: it belongs to a whole socket and not to a thread; "
                         "use --counters",
                         event->name);
    if (event->absence || (event->only_in_kernel && event->attributes.exclude_kernel))
        return fail_with(error, "cannot sample on %s: %s", event->name,
                         event->absence ?: "it occurs only in the kernel, not in :u");
    options->sampler = SAMPLER_PERF;
    if (!options->sample_period)
        options->sample_period = event->usual_period ?: SECOND / options->frequency;
    return !event_is_clock(event) || options->sample_period >= SHORTEST_CLOCK_PERIOD ||
           fail_usage(error, "the period of %s is in nanoseconds, from %d up", event->name,
                      SHORTEST_CLOCK_PERIOD);
}

gboolean event_flags_read(const EventFlags *flags, RecordOptions *options, GError **error)
{
    options->tracepoints = is_off_list(flags->tracepoints) ? NULL : flags->tracepoints;
    return read_counters(flags, options, error) &&
           read_sample_event(flags->sample_event, options, error);
}

void event_flags_clear(RecordOptions *options)
{
    counter_list_free(options->counters);
    event_free(options->sample_event);
}
