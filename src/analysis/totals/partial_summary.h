/*
 * A summary over many files. The values wait in a spool and never leave their process. A few passes
 * over them, each of which narrows a histogram around the middle, find every median exactly. All
 * sums are of integers, so the result does not depend on who had which file.
 */
#pragma once

#include "analysis/stats/summary.h"
#include "analysis/totals/team.h"

/* One thread's files. */
typedef struct Tally Tally;

Tally *tally_new(const SummarySpec *spec);
void tally_free(Tally *tally);
void tally_add(Tally *tally, Summary *of_file);

/* Every member calls it with its tallies, in the order of their files. The leader gets the table.
 */
Table *tallies_table(Tally *const *tallies, guint count, const Team *team);
