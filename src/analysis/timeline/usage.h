/* How many of a set of tracks are busy, over time: the CPU use of a process, or a GPU's load. */
#pragma once

#include "analysis/timeline/track.h"

typedef struct Usage Usage;

/* Takes over the array. The tracks hold spans, and must outlive the result. */
Usage *usage_new(GPtrArray *tracks);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

/*
 * Sets each cell to the mean number of busy tracks. It is exact on any grid, and fastest when the
 * step is a power of two that divides the start.
 */
void usage_means(const Usage *usage, const Grid *grid, double *means);

/* A whole number that suits the top of a graph: the highest mean over a short stretch. */
double usage_ceiling(const Usage *usage);
