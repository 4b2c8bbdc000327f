#include "analysis/summary.h"

const StatsReport osrt_sum_report = {
    .name = "osrt_sum",
    .old_names = "osrtsum",
    .title = "OS Runtime Summary",
    .description = "Time in libc and pthread calls, by function",
    .summary =
        &(const SummarySpec){
            "Num Calls",
            {{"Name"}},
            .sources = (const SummarySource[]){{"OSRT_API", "nameId", label_by_name}, {0}}},
};
