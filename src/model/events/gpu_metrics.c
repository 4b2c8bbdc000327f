#include "model/events/gpu_metrics.h"

#include "base/containers/arrays.h"
#include "base/containers/sorting.h"

/* Nsight calls its clocks MHz, and stores them in Hz. */
#define MEGAHERTZ 1e6
#define HIGHEST_MEGAHERTZ 1e5

#define LONGEST_READING_NS 2000000000
#define LEAST_BUSY_PERCENT 50
#define LOW_CLOCK_SHARE 0.9

static GpuMetric describe(Report *report, const char *stored_name)
{
    static const struct {
        const char *suffix, *unit;
        double scale;
    } units[] = {
        {" [%]", "%", 1},     {" [Throughput %]", "%", 1},
        {" [Hz]", "Hz", 1},   {" [MHz]", "Hz", MEGAHERTZ},
        {" [mW]", "W", 1e-3}, {" [B]", "B", 1},
        {" [B/s]", "B/s", 1}, {" [C]", "C", 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        int length = (int)(strlen(stored_name) - strlen(units[i].suffix));
        if (g_str_has_suffix(stored_name, units[i].suffix))
            return (GpuMetric){report_intern_printf(report, "%.*s", length, stored_name),
                               report_intern(report, units[i].unit), units[i].scale};
    }
    /* In earlier exports, names have no units. */
    gboolean is_clock = g_str_has_suffix(stored_name, "Clock Frequency");
    return (GpuMetric){report_intern(report, stored_name),
                       report_intern(report, is_clock ? "Hz" : ""), is_clock ? MEGAHERTZ : 1};
}

static void *load_metrics(Report *report)
{
    Groups *metrics = g_new(Groups, 1);
    *metrics = groups_init(sizeof(GpuMetric), NULL);
    g_autoptr(Scan) scan =
        scan_new(report, "TARGET_INFO_GPU_METRICS", "typeId, metricId, metricName");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[2].text)
            *(GpuMetric *)groups_get(metrics, KEY_OF(row[0].integer, row[1].integer)) =
                describe(report, row[2].text);
    }
    return metrics;
}

static void free_metrics(void *metrics)
{
    groups_clear(metrics);
    g_free(metrics);
}

GpuMetric report_gpu_metric(Report *report, gint64 type, gint64 metric)
{
    static const ReportCache cache = {load_metrics, free_metrics};
    const Groups *metrics = report_cached(report, &cache);
    guint32 number = key_set_find(&metrics->keys, KEY_OF(type, metric));
    if (number != KEY_ABSENT)
        return array_index(metrics->records, GpuMetric, number);
    return describe(report, report_intern_printf(report, "Metric %jd", (intmax_t)metric));
}

double gpu_metric_value(double scale, double stored)
{
    if (scale != MEGAHERTZ)
        return stored * scale;
    /* Above 2.1 GHz, a signed 32-bit number turns negative. */
    return stored < 0 ? stored + 0x1p32 : stored < HIGHEST_MEGAHERTZ ? stored * MEGAHERTZ : stored;
}

/* What a metric says about throttling. */
typedef enum {
    POWER_CAP,
    THERMAL,
    POWER_BRAKE,
    HARDWARE,
    CAUSE_COUNT,
    CLOCK = CAUSE_COUNT,
    ACTIVITY,
    ROLE_COUNT,
    NO_ROLE = ROLE_COUNT,
} Role;

static Role role_of(const GpuMetric *metric)
{
    static const char *const names[ROLE_COUNT][3] = {
        [POWER_CAP] = {"Throttled by Power Cap"},
        [THERMAL] = {"Throttled by Temperature"},
        [POWER_BRAKE] = {"Throttled by Power Brake"},
        [HARDWARE] = {"Throttled by Hardware"},
        [CLOCK] = {"SM Clock", "GPC Clock Frequency"},
        [ACTIVITY] = {"GPU Utilization", "GR Active"},
    };
    Role role = 0;
    while (role < ROLE_COUNT && !g_strv_contains(names[role], metric->name))
        role++;
    return role;
}

typedef struct {
    gint64 type, time;
    float value;
    Role role;
} Point;

typedef struct {
    GpuMetric metric;
    Role role;
} KnownMetric;

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return COMPARE(a->type, b->type) ?: COMPARE(a->time, b->time);
}

static Array *read_points(Report *report)
{
    Array *points = array_new(sizeof(Point));
    g_auto(Groups) metrics = groups_init(sizeof(KnownMetric), NULL);
    g_autoptr(Scan) scan = scan_new(report, "GPU_METRICS", "typeId, metricId, timestamp, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        KnownMetric *known = groups_get(&metrics, KEY_OF(row[0].integer, row[1].integer));
        if (!known->metric.name) {
            known->metric = report_gpu_metric(report, row[0].integer, row[1].integer);
            known->role = role_of(&known->metric);
        }
        double value = gpu_metric_value(known->metric.scale, scan_number(&row[3]));
        Point point = {row[0].integer, row[2].integer, (float)CLAMP(value, 0, 1e12), known->role};
        if (known->role != NO_ROLE && time_in_range(point.time))
            array_add(points, point);
    }
    sort_array(points, compare_points);
    return points;
}

static int compare_falling(const void *left, const void *right)
{
    return COMPARE(*(const float *)right, *(const float *)left);
}

/* One reading in a thousand may be a glitch. */
static double peak_clock(const Point *first, const Point *end)
{
    g_autoptr(Array) clocks = array_new(sizeof(float));
    for (const Point *point = first; point < end; point++) {
        if (point->role == CLOCK)
            array_add(clocks, point->value);
    }
    sort_array(clocks, compare_falling);
    return clocks->len ? array_index(clocks, float, clocks->len / 1000) : 0;
}

/* FALSE unless the GPU has causes, or a clock and a measure of its activity. */
static gboolean add_throttling(Array *found, const Point *first, const Point *end,
                               TimeWindow window)
{
    static const char *const causes[CAUSE_COUNT + 1] = {"power cap", "temperature", "power brake",
                                                        "hardware slowdown"};
    GpuThrottling sums[CAUSE_COUNT + 1] = {0};
    double peak = peak_clock(first, end), now[ROLE_COUNT] = {[ACTIVITY] = 100};
    gboolean has[ROLE_COUNT] = {0}, can_tell = FALSE;
    gint64 busy_time = 0;
    for (const Point *point = first; point < end; point++) {
        now[point->role] = point->value;
        has[point->role] = TRUE;
        can_tell = has[POWER_CAP] || (has[CLOCK] && has[ACTIVITY]);
        gint64 until =
            point + 1 < end ? MIN(point[1].time, point->time + LONGEST_READING_NS) : point->time;
        gint64 time = window_overlap(window, point->time, until);
        if (!time || !can_tell || now[ACTIVITY] < LEAST_BUSY_PERCENT)
            continue;
        busy_time += time;
        /* Where several hold at once, the gravest. */
        int cause = CAUSE_COUNT - 1;
        while (cause >= 0 && now[cause] == 0)
            cause--;
        if (cause < 0 && (has[POWER_CAP] || now[CLOCK] >= LOW_CLOCK_SHARE * peak))
            continue;
        GpuThrottling *sum = &sums[cause < 0 ? CAUSE_COUNT : cause];
        sum->first = sum->time ? sum->first : MAX(point->time, window.start);
        sum->last = MIN(until, window.end);
        sum->time += time;
        sum->throttled_hz += now[CLOCK] * (double)time;
    }
    for (int cause = 0; cause <= CAUSE_COUNT; cause++) {
        const GpuThrottling *sum = &sums[cause];
        if (sum->time)
            array_append(found,
                         &(GpuThrottling){host_of_metric_type(first->type),
                                          gpu_of_metric_type(first->type), causes[cause], sum->time,
                                          busy_time, sum->first, sum->last,
                                          sum->throttled_hz / (double)sum->time, peak},
                         1);
    }
    return can_tell;
}

Array *report_gpu_throttling(Report *report, TimeWindow window)
{
    g_autoptr(Array) points = read_points(report);
    g_autoptr(Array) found = array_new(sizeof(GpuThrottling));
    gboolean can_tell = FALSE;
    const Point *all = (const Point *)points->data;
    for (guint first = 0, end = 0; first < points->len; first = end) {
        while (end < points->len && all[end].type == all[first].type)
            end++;
        can_tell |= add_throttling(found, all + first, all + end, window);
    }
    return can_tell ? g_steal_pointer(&found) : NULL;
}
