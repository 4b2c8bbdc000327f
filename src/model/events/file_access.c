#include "model/events/file_access.h"

#include <math.h>

#include "base/containers/serial_map.h"

static void *load_paths(Report *report)
{
    SerialMap *paths = g_new(SerialMap, 1);
    *paths = serial_map_init(sizeof(const char *));
    g_autoptr(Scan) scan =
        scan_new(report, "OSRT_FILE_ACCESS_DESCRIPTORS", "fileAccessId, filePath");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[1].text)
            *(const char **)serial_map_get(paths, 0, row[0].integer) =
                report_intern(report, row[1].text);
    }
    return paths;
}

static void free_paths(void *paths)
{
    serial_map_clear(paths);
    g_free(paths);
}

const char *report_file_path(Report *report, gint64 file_access_id)
{
    static const ReportCache cache = {load_paths, free_paths};
    const char *const *path = serial_map_find(report_cached(report, &cache), 0, file_access_id);
    return path ? *path : NULL;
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
