/* rank_sum over the ranks of several files. */
#pragma once

#include "analysis/table.h"

/* Sets the Imbalance column and the note. The rest of a row depends on its own rank alone. */
void rank_sum_compare(Table *table);
