/* How many of a set of tracks are busy, over time: the CPU use of a process, or a GPU's load. */
#pragma once

#include "analysis/timeline/track.h"

typedef struct {
    GPtrArray *tracks;
    Grid bins;
    const double *busy_before; /* for each edge of the bins */
} Usage;

/* Takes over the array. The tracks hold spans. They and the pool must outlive the result. */
Usage *usage_new(GPtrArray *tracks, BlockPool *pool);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)
/* Without its tracks, which the caller adds to one that is read. */
void archive_usage(Archive *archive, Usage **usage);

/*
 * Sets each cell to the mean number of busy tracks. It is exact on any grid, and fastest when the
 * step is a power of two that divides the start.
 */
void usage_means(const Usage *usage, const Grid *grid, double *means);

/* A whole number that suits the top of a graph: the highest mean over a short stretch. */
double usage_ceiling(const Usage *usage);
