/*
 * A report over many files that is not the summary engine's. Its rows wait in a spool. Its columns
 * may say how they add up; otherwise they follow each other, each with the name of its file.
 */
#pragma once

#include "analysis/stats/registry.h"
#include "analysis/stats/totals/workers.h"

/* One thread's files. */
typedef struct Listing Listing;

Listing *listing_new(const StatsReport *kind);
void listing_free(Listing *listing);

/* The rows of one file: begin, let the report drain into it, add what is left, and end. */
TableDrain listing_begin_file(Listing *listing, const char *path);
void listing_add(Listing *listing, const Table *table);
/* Without `keep`, it is as if the file had not been begun. */
void listing_end_file(Listing *listing, gboolean keep);

/*
 * Every worker calls it with its listings, in the order of their files. The leader gets the table,
 * of which `drain` may have taken rows.
 */
Table *listings_table(Listing *const *listings, guint count, const Workers *workers,
                      TableDrain drain);
