/* GPUs that worked with their clocks held down. */
#include "analysis/rules/run.h"
#include "model/events/gpu_metrics.h"

enum {
    LEAST_PERCENT,
};

static Value cell_megahertz(double hertz)
{
    return value_int_if(hertz > 0, (gint64)(hertz / 1e6 + 0.5));
}

static gboolean find_throttling(RuleRun *run)
{
    g_autoptr(Array) found = report_gpu_throttling(run->report, run->window);
    if (!found)
        return FALSE;
    foreach(const GpuThrottling, each, found)
    {
        if (100 * (double)each->time < run->options[LEAST_PERCENT] * (double)each->busy_time)
            continue;
        /* What work that is bound by the clock would have saved. */
        double slowdown = each->peak_hz > 0 ? MAX(1 - each->throttled_hz / each->peak_hz, 0) : 0;
        gint64 lost = (gint64)((double)each->time * slowdown + 0.5);
        TimeWindow span = {each->first, each->last};
        RULE_FOUND(run, finding_on_gpu(lost, span, each->host, each->gpu, -1),
                   value_int_if(each->peak_hz > 0, lost), value_int(each->time),
                   value_percent((double)each->time, (double)each->busy_time),
                   cell_megahertz(each->throttled_hz), cell_megahertz(each->peak_hz),
                   value_int(each->first), value_int(each->gpu),
                   value_text(report_host_name(run->report, each->host)),
                   value_text(each->cause ?: "not recorded"));
    }
    return TRUE;
}

const Rule gpu_throttling_rule = {
    .name = "gpu_throttling",
    .title = "GPU Throttling",
    .problem = "These GPUs worked with their clocks held down. Lost Time is what work bound by the "
               "clock would have saved at the run's peak clock.",
    .advice = "For a power cap, see whether 'nvidia-smi -q -d POWER' allows a higher limit; for "
              "temperature, check the cooling; for a brake or the hardware, the power supply. Lock "
              "the clocks to compare runs. --gpu-metrics-devices records the cause.",
    .needs = "GPU metrics",
    .options = {[LEAST_PERCENT] = {"threshold", 5, 0, 100,
                                   "The GPU was throttled for this percentage of its busy time"}},
    .columns = (const TableColumn[]){{"Lost Time", COLUMN_TIME},
                                     {"Throttled", COLUMN_TIME},
                                     {"Of Busy Time", COLUMN_PERCENT},
                                     {"Clock (MHz)", COLUMN_COUNT},
                                     {"Peak (MHz)", COLUMN_COUNT},
                                     {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
                                     {"GPU", COLUMN_ID},
                                     {"Host"},
                                     {"Cause"},
                                     {0}},
    .find = find_throttling,
};
