#include "record/sources/sources.h"

#include "record/sources/attached/adoption.h"
#include "record/sources/attached/watcher.h"
#include "record/sources/gpu/gpu_metrics.h"
#include "record/sources/kernel/counters.h"
#include "record/sources/kernel/page_faults.h"
#include "record/sources/kernel/perf_source.h"
#include "record/sources/kernel/process_scan.h"
#include "record/sources/kernel/thread_scan.h"
#include "record/sources/kernel/tracepoints.h"
#include "record/sources/kernel/usage.h"
#include "record/sources/output/relay.h"
#include "record/sources/probes/probes.h"

/*
 * Each step is taken in this order. Counters are read as near to the clock as can be. perf events
 * settle the sampler, and tell of the threads and mappings that the later ones refer to.
 */
const SourceType *const all_sources[] = {
    &counters_source,
    &perf_source,
    &tracepoints_source,
    &adoption_source,
    &watcher_source,
    &probes_source,
    &page_faults_source,
    &thread_scan_source,
    &process_scan_source,
    &usage_source,
    &gpu_metrics_source,
    &relay_source,
    NULL,
};
