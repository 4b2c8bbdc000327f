#include "model/stacks/sampling.h"

#include <stdint.h>

#include "base/message.h"

const char *printable_event_name(Report *report, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, text, -1);
    return report_intern(report, safe->str);
}

SampledEvent sampled_event_of(Report *report)
{
    const char *name = report_setting(report, "WEFT_SAMPLE_EVENT");
    gint64 period =
        g_ascii_strtoll(report_setting(report, "WEFT_SAMPLE_EVENT_PERIOD") ?: "", NULL, 10);
    return (SampledEvent){.name = name ? printable_event_name(report, name) : NULL,
                          .period = MAX(period, 1)};
}

const char *sampled_event_phrase(Report *report)
{
    SampledEvent event = sampled_event_of(report);
    if (!event.name)
        return NULL;
    return event.period == 1 ? report_intern_printf(report, "one for every %s event", event.name)
                             : report_intern_printf(report, "one for every %jd %s events",
                                                    (intmax_t)event.period, event.name);
}

gint64 sample_period_of(Report *report)
{
    gint64 period =
        g_ascii_strtoll(report_setting(report, "WEFT_SAMPLE_PERIOD_NS") ?: "", NULL, 10);
    /* The bound keeps its product with a weight in range. */
    return CLAMP(period, 0, G_MAXUINT32);
}
