/* A comparison as tables and sentences: for a terminal, a script or a pull request. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/print/output.h"

typedef struct {
    Diff *diff;
    const char *paths[SIDE_COUNT];
    double fail_over; /* in percent; below 0 for no check */
} Comparison;

gboolean comparison_print(const Comparison *comparison, const OutputOptions *options,
                          GError **error);
/* For a page: its sentences, and a table of all entries. */
GStrv comparison_sentences(const Comparison *comparison);
Table *comparison_table(const Diff *diff);
/* The caller frees it. */
char *comparison_markdown(const Comparison *comparison);

/* Names the runs and entries that fail the check on stderr, and returns whether there are any. */
gboolean comparison_tell_failures(const Comparison *comparison);
