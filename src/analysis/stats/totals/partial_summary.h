/*
 * A summary over many files. The values wait in a spool and never leave their process. A few passes
 * over them, each of which narrows a histogram around the middle, find every median exactly. All
 * sums are of integers, so the result does not depend on who had which file.
 */
#pragma once

#include "analysis/stats/summary.h"
#include "analysis/stats/totals/workers.h"

/* One thread's files. */
typedef struct PartialSummary PartialSummary;

PartialSummary *partial_summary_new(const SummarySpec *spec);
void partial_summary_free(PartialSummary *partial);
void partial_summary_add(PartialSummary *partial, Summary *of_file);

/* Every worker calls it with its own, in the order of their files. The leader gets the table. */
Table *partial_summaries_table(PartialSummary *const *partials, guint count,
                               const Workers *workers);
