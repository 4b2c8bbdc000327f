/* How the rows that a report gives for each file become one table, by their ColumnTotal. */
#pragma once

#include "analysis/stats/registry.h"

/* The summary whose total a report needs: its own, one for its medians, or NULL. */
const SummarySpec *combined_summary(const StatsReport *kind);
/* For the second case: moves the medians and the like from that total into the combined rows. */
void combined_fill_statistics(const StatsReport *kind, Table *table, const Table *summary);

typedef struct Combiner Combiner;

/* `drain` gets the rows at once if they are only listed. */
Combiner *combiner_new(const StatsReport *kind, const Table *columns, TableDrain drain,
                       size_t expected_rows);
/* A cell for each of those columns. It may change them. */
void combiner_add(Combiner *combiner, const char *path, Value *cells);
/* Frees the combiner. `note` is what some file's own table said, or NULL. */
Table *combiner_finish(Combiner *combiner, const char *note);
