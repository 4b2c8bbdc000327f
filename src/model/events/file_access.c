#include "model/events/file_access.h"

#include <math.h>

#include "base/containers/arrays.h"

static void *load_paths(Report *report)
{
    Groups *paths = g_new(Groups, 1);
    *paths = groups_init(sizeof(const char *), NULL);
    g_autoptr(Scan) scan =
        scan_new(report, "OSRT_FILE_ACCESS_DESCRIPTORS", "fileAccessId, filePath");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[1].text)
            *(const char **)groups_get(paths, &row[0].integer, 1) =
                report_intern(report, row[1].text);
    }
    return paths;
}

static void free_paths(void *paths)
{
    groups_clear(paths);
    g_free(paths);
}

const char *report_file_path(Report *report, gint64 file_access_id)
{
    static const ReportCache cache = {load_paths, free_paths};
    const Groups *paths = report_cached(report, &cache);
    guint32 number = key_set_find(&paths->keys, &file_access_id, 1);
    return number == KEY_ABSENT ? NULL : array_index(paths->records, const char *, number);
}

EventScan *file_calls_scan(Report *report, TimeWindow window, EventFlags flags)
{
    return event_scan_new(report, timed_table("OSRT_FILE_ACCESS_EVENTS"), window,
                          WITH_FUNCTION | flags,
                          "fileAccessId, callCount, timeInCalls, bytesProcessed");
}

static gint64 share_of(gint64 amount, double share)
{
    return share < 1 ? llround((double)amount * share) : amount;
}

gboolean file_calls_next(EventScan *scan, TimeWindow window, FileCalls *calls)
{
    const TimedEvent *event = event_scan_next(scan);
    if (!event)
        return FALSE;
    const ScanValue *row = event->columns;
    gint64 length = event_duration(event);
    *calls = (FileCalls){event, row[0].integer, 1, length, MAX(row[3].integer, 0)};
    if (row[1].integer <= 1)
        return TRUE;
    double share =
        length ? (double)window_overlap(window, event->start, event->end) / (double)length : 1;
    calls->call_count = share_of(row[1].integer, share);
    calls->time_in_calls = share_of(MAX(row[2].integer, 0), share);
    calls->bytes = share_of(calls->bytes, share);
    return TRUE;
}
