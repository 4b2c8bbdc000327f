#include "model/events/event_search.h"

#include "model/events/call_filter.h"

typedef struct {
    Report *report;
    const char *pattern;
    Array **parts;
} Search;

static void search_part(EventScan *scan, guint index, void *data)
{
    const Search *search = data;
    g_auto(CallFilter) filter = call_filter_new(search->report, search->pattern ?: "()");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        if (call_filter_match(&filter, event->name))
            array_append(search->parts[index], event, 1);
    }
}

Array *events_matching(Report *report, const char *table, TimeWindow window, EventFlags flags,
                       const char *pattern)
{
    g_autoptr(EventScan) scan = event_scan_new(report, timed_table(table), window,
                                               flags | WITH_THREAD | WITH_FUNCTION, NULL);
    guint count = event_scan_part_count(scan);
    g_autofree Array **parts = g_new0(Array *, count);
    for (guint i = 0; i < count; i++)
        parts[i] = array_new(sizeof(TimedEvent));
    event_scan_in_parallel(scan, search_part, &(Search){report, pattern, parts});
    for (guint i = 1; i < count; i++) {
        array_append(parts[0], parts[i]->data, parts[i]->len);
        array_unref(parts[i]);
    }
    return parts[0];
}
