/* What the rows of GPU_METRICS mean, in weft's reports and in Nsight's exports. */
#pragma once

#include "model/window.h"
#include "report/gpu_metrics.h"

/* Texts are interned. */
typedef struct {
    const char *name; /* without its unit, if that is one of these */
    const char *unit; /* "%", "Hz", "W", "B", "B/s", "C" or "" */
    double scale;
} GpuMetric;

GpuMetric report_gpu_metric(Report *report, gint64 type, gint64 metric);
/* A row's value, in the unit of a metric with that scale. */
double gpu_metric_value(double scale, double stored);

/* The time in which one GPU was busy with its clock held down for one cause. */
typedef struct {
    gint64 host, gpu;  /* the host is a GlobalId */
    const char *cause; /* such as "power cap"; NULL if only the low clock was recorded */
    gint64 time, busy_time;
    gint64 first, last;
    double throttled_hz, peak_hz; /* the mean in that time, and the highest of the run; or 0 */
} GpuThrottling;

/* An array of GpuThrottling that the caller frees, or NULL if the report cannot tell. */
Array *report_gpu_throttling(Report *report, TimeWindow window);
