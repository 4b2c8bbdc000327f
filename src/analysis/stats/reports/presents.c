/* How long frames took, and what set their pace. */
#include "model/presents/presents.h"

#include "analysis/stats/common.h"

#define NEEDS_PRESENTS .needs = {"WEFT_PRESENTS|OPENGL_API|VULKAN_API|DX12_API|DXGI_API"}

/* The first is left out, because it has no start. */
#define FOR_EACH_FRAME(present, surface, query) \
    foreach(const Present, present, \
            (surface)->presents) if (present != (Present *)(surface)->presents->data && \
                                     window_has_event((query)->window, present->thread, \
                                                      present->span.start, present->span.end))

static Value cell_frame_rate(size_t frame_count, gint64 time)
{
    return time > 0 ? value_real((double)frame_count * 1e9 / (double)time) : (Value){0};
}

static Value cell_median(Series *times)
{
    return times->count ? value_real(series_statistics(times).median) : (Value){0};
}

/* The rate of the slowest hundredth of the frames, rounded up. */
static Value cell_low_rate(Series *times)
{
    size_t count = (times->count + 99) / 100;
    gint64 least = series_select(times, times->count - count, NULL), total = least * (gint64)count;
    g_autoptr(Array) values = series_values(times);
    foreach(const gint64, time, values) total += MAX(*time - least, 0);
    return cell_frame_rate(count, total);
}

static void add_summary(Table *table, const StatsQuery *query, const Surface *surface)
{
    Series times = {0}, cpu_times = {0}, gpu_times = {0};
    size_t paced[PACE_COUNT] = {0}, stutters = 0;
    FOR_EACH_FRAME(present, surface, query)
    {
        series_add(&times, present_interval(present));
        series_add(&cpu_times, present->cpu_time);
        if (present->gpu_time >= 0)
            series_add(&gpu_times, present->gpu_time);
        paced[present->pace]++;
        stutters += present_stutters(present, STUTTER_FACTOR, STUTTER_EXCESS_MS);
    }
    Pace pace = 0;
    for (Pace other = 1; other < PACE_COUNT; other++)
        pace = paced[other] > paced[pace] ? other : pace;

    size_t count = times.count;
    if (count) {
        Statistics all = series_statistics(&times);
        gint64 percentile = series_select(&times, count - 1 - count / 100, NULL);
        TABLE_ADD(table, value_int(count), cell_frame_rate(count, all.total), cell_low_rate(&times),
                  value_real(all.mean), value_real(all.median), value_int(percentile),
                  value_int(all.max), value_int(stutters), cell_median(&cpu_times),
                  cell_median(&gpu_times), value_percent(paced[PACE_CPU], count),
                  gpu_times.count || paced[PACE_GPU] ? value_percent(paced[PACE_GPU], count)
                                                     : (Value){0},
                  value_text(pace_names[pace]), value_text(surface->api->name),
                  cell_pid(query->report, surface->process), value_int(surface->number));
    }
    series_clear(&times);
    series_clear(&cpu_times);
    series_clear(&gpu_times);
}

static Table *build_summary(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Frames", COLUMN_COUNT},
        {"FPS", COLUMN_COUNT},
        {"1% Low FPS", COLUMN_COUNT},
        {"Avg", COLUMN_TIME, .detail = 4},
        {"Med", COLUMN_TIME},
        {"P99", COLUMN_TIME},
        {"Max", COLUMN_TIME, .detail = 3},
        {"Stutters", COLUMN_COUNT, .detail = 1},
        {"CPU Med", COLUMN_TIME, .detail = 1},
        {"GPU Med", COLUMN_TIME, .detail = 1},
        {"CPU Paced", COLUMN_PERCENT, .detail = 4},
        {"GPU Paced", COLUMN_PERCENT, .detail = 4},
        {"Pace"},
        {"API"},
        {"PID", COLUMN_ID, .detail = 2},
        {"Window", COLUMN_ID, .detail = 2},
        {0},
    };
    Table *table = table_new(columns);
    foreach(const Surface, surface, report_surfaces(query->report))
        add_summary(table, query, surface);
    return table;
}

const StatsReport frame_sum_report = {
    .name = "frame_sum",
    .title = "Frame Summary",
    .description = "Frame times of each window, and whether the CPU or the GPU set the pace",
    NEEDS_PRESENTS,
    .build = build_summary,
};

static Table *build_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"CPU", COLUMN_TIME},
        {"GPU", COLUMN_TIME},
        {"Pace"},
        {"Frame", COLUMN_ID},
        {"API"},
        {"PID", COLUMN_ID},
        {"TID", COLUMN_ID},
        {"Window", COLUMN_ID},
        {0},
    };
    Table *table = trace_new(query, columns, 0);
    foreach(const Surface, surface, report_surfaces(query->report))
    {
        FOR_EACH_FRAME(present, surface, query)
        {
            TABLE_ADD(table, value_int(present->span.start), value_int(present_interval(present)),
                      value_int(present->cpu_time),
                      value_int_if(present->gpu_time >= 0, present->gpu_time),
                      value_text(pace_names[present->pace]),
                      value_int(present - (Present *)surface->presents->data + 1),
                      value_text(surface->api->name), cell_pid(query->report, present->thread),
                      cell_tid(query->report, present->thread), value_int(surface->number));
        }
    }
    return table;
}

const StatsReport frame_trace_report = {
    .name = "frame_trace",
    .title = "Frame Trace",
    .description = "Each frame, window by window",
    .role = STATS_TRACE,
    NEEDS_PRESENTS,
    .build = build_trace,
};
