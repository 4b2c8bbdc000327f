/* The two sides of a comparison, each a report or a folder of repeated runs. */
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/timeline/profile_kinds.h"
#include "export/stacks/flame_diff.h"
#include "model/filter/filter.h"

typedef struct {
    char *path;
    Side side;
    DiffRun *run;
    GError *failure;
} RunInput;

typedef struct {
    GStrv operands; /* by Side */
    Array *inputs;  /* RunInput, the old first */
    int next_input;
    Filter filter; /* that which was given, but for what the runs can be compared by */
} Runs;

/* Reads none of them yet. It drops a folder's last slashes, so that `-o .` writes beside it. */
Runs *runs_list(GStrv operands, const Filter *filter, GError **error);
void runs_free(Runs *runs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runs, runs_free)

/* The result borrows from `runs`. */
Diff *runs_compare(Runs *runs, GError **error);
FlameDiff *runs_flame(const Runs *runs, const Diff *diff, ProfileKind stacks, GError **error);
