/* OpenMP. */
#include "analysis/stats/summary.h"

#define EVENTS_IN(table, ...) {#table},
static const SummarySource event_tables[] = {OPENMP_EVENT_TABLES(EVENTS_IN){0}};
static const SummarySpec events = {"Count", {{"Name"}}, .sources = event_tables};

const StatsReport openmp_sum_report = {
    .name = "openmp_sum",
    .old_names = "openmpevtsum",
    .title = "OpenMP Summary",
    .description = "Time in OpenMP regions, tasks and waits, by name",
    .summary = &events,
};
