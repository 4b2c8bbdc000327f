#pragma once

#include "report/reader.h"

/* The nanoseconds of CPU time that a sample of weight 1 stands for, or 0 if the file does not say.
 */
gint64 sample_period_of(Report *report);
