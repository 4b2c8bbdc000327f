/* What a sample stands for: some CPU time, or a number of events such as page faults. */
#pragma once

#include "report/read/reader.h"

/* The nanoseconds that a sample of weight 1 stands for, or 0 if the file does not say. */
gint64 sample_period_of(Report *report);

typedef struct {
    const char *name; /* NULL for CPU time */
    gint64 period;    /* how many of them a sample stands for */
} SampledEvent;

/* Interned. It goes into titles, which are printed as they are. */
const char *printable_event_name(Report *report, const char *text);
SampledEvent sampled_event_of(Report *report);
/* Such as "one for every 53 page-faults events", to follow a number of samples; NULL for CPU time.
 */
const char *sampled_event_phrase(Report *report);
