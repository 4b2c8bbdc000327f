/* --counters: reads them on an interval, into WEFT_COUNTER_READINGS and WEFT_COUNTER_METRICS. */
#pragma once

#include "record/core/recording.h"

typedef struct Counters Counters;

/* `pid` is about to exec. The error names the event that cannot be counted, and why. */
Counters *counters_open(const RecordOptions *options, pid_t pid, Recording *recording,
                        GError **error);
void counters_free(Counters *counters);

void counters_start(Counters *counters, gint64 now);
gint64 counters_deadline(const Counters *counters);
/* Reads them if that is due, or if the window has opened or closed. */
void counters_pass(Counters *counters, gint64 now);
/* Has the next pass read them, so that no reading crosses the end of the recording. */
void counters_hurry(Counters *counters);
void counters_finish(Counters *counters);
