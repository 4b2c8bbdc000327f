/* --counters: reads them on an interval, into WEFT_COUNTER_READINGS and WEFT_COUNTER_METRICS. */
#pragma once

#include "record/core/source.h"

extern const SourceType counters_source;
