#include "analysis/stats/reports/hexagon_events.h"

#include "base/containers/key_set.h"
#include "model/names.h"

typedef struct {
    TimeWindow cycles;
    gboolean only_accesses;
    GMutex lock;
    KeySet keys; /* type, whether there is a value, value */
    Array *counts;
} Counting;

enum {
    CYCLE,
    TYPE,
    VALUE,
    SITE,
    KEY_LENGTH = 2,
};

static void count_part(Scan *scan, guint index G_GNUC_UNUSED, void *data)
{
    Counting *counting = data;
    g_auto(KeySet) keys = {0};
    g_autoptr(Array) counts = array_new(sizeof(gint64));
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!window_touches(counting->cycles, row[CYCLE].integer, row[CYCLE].integer) ||
            (counting->only_accesses && scan_is_null(&row[SITE])))
            continue;
        gint64 type = (gint64)((guint64)row[TYPE].integer << 1 | !scan_is_null(&row[VALUE]));
        guint32 number = key_set_add(&keys, KEY_OF(type, row[VALUE].integer));
        if (G_UNLIKELY(number == counts->len))
            array_set_size(counts, number + 1);
        array_index(counts, gint64, number)++;
    }

    g_mutex_lock(&counting->lock);
    for (guint32 i = 0; i < keys.count; i++) {
        guint32 number = key_set_add(&counting->keys, key_set_key(&keys, i), KEY_LENGTH);
        ((EventCount *)array_slot(counting->counts, number))->count +=
            array_index(counts, gint64, i);
    }
    g_mutex_unlock(&counting->lock);
}

static Array *count_events(Report *report, TimeWindow window, CountBy by)
{
    static const char *const columns[] = {
        [COUNT_BY_SITE] = "cycle, typeId, siteId, siteId",
        [COUNT_BY_VARIABLE] = "cycle, typeId, dataId, siteId",
        [COUNT_BY_WAY] = "cycle, typeId, value3, siteId",
        [COUNT_BY_HARDWARE_THREAD] = "cycle, typeId, hardwareThread",
    };
    Counting counting = {hexagon_cycles_of(report, window), by != COUNT_BY_HARDWARE_THREAD,
                         .counts = array_new(sizeof(EventCount))};
    g_mutex_init(&counting.lock);
    g_autoptr(Scan) scan = scan_new(report, HEXAGON_EVENTS_TABLE, columns[by]);
    scan_in_parallel(scan, count_part, &counting);
    for (guint32 i = 0; i < counting.keys.count; i++) {
        const gint64 *key = key_set_key(&counting.keys, i);
        EventCount *count = &array_index(counting.counts, EventCount, i);
        *count = (EventCount){report_generic_type_name(report, key[0] >> 1) ?: "", key[0] & 1,
                              key[1], count->count};
    }
    key_set_clear(&counting.keys);
    g_mutex_clear(&counting.lock);
    return counting.counts;
}

static void *count_all_by_site(Report *report)
{
    return count_events(report, ALL_TIME, COUNT_BY_SITE);
}

Array *hexagon_count_events(Report *report, TimeWindow window, CountBy by)
{
    /* Three reports need this one. */
    static const ReportCache cache = {count_all_by_site, (GDestroyNotify)array_unref};
    if (by == COUNT_BY_SITE && window.start == G_MININT64 && window.end == G_MAXINT64)
        return array_ref((Array *)report_cached(report, &cache));
    return count_events(report, window, by);
}

CacheAccess cache_access_of(const char *tag)
{
    return (CacheAccess){g_str_has_prefix(tag, "L2"), strstr(tag, "MISS") != NULL,
                         g_str_has_suffix(tag, "_W")   ? ACCESS_WRITE
                         : g_str_has_suffix(tag, "_F") ? ACCESS_FETCH
                                                       : ACCESS_READ};
}
