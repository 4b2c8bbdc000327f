/* What the samples were taken on, if that was an event such as page-faults and not CPU time. */
#pragma once

#include "report/reader.h"

typedef struct {
    const char *name; /* NULL for CPU time */
    gint64 period;    /* how many of them a sample stands for */
} SampledEvent;

SampledEvent sampled_event_of(Report *report);
/* Such as "one for every 53 page-faults events", to follow a number of samples; NULL for CPU time.
 */
const char *sampled_event_phrase(Report *report);
