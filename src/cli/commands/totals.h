/* Runs reports over many files at once, each file on one thread of one worker. */
#pragma once

#include "analysis/stats/registry.h"
#include "analysis/stats/totals/workers.h"
#include "cli/flags/filter_flags.h"

typedef struct Totals Totals;

typedef struct {
    const char *const *paths;
    const char *const *reports; /* valid names; NULL for the overview */
    Filter filter;
    gboolean shows_progress;
} TotalsRequest;

/* For the leader. The other workers must be in totals_serve. */
Totals *totals_read(const TotalsRequest *request, const Workers *workers);
void totals_free(Totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Totals, totals_free)

/* For every other worker: does its share of what the leader asks, until it is dismissed. */
void totals_serve(const Workers *workers);
/* For the leader, once, when it has no more jobs. */
void totals_dismiss(const Workers *workers);

typedef struct {
    GPtrArray *failures; /* why each file that is left out is, in the order of the files */
    Array *lacks;        /* of the files that were read, in that order too */
    guint64 files_read, warnings;
} TotalsStatus;
const TotalsStatus *totals_status(const Totals *totals);

/* The reports, in the order of printing. */
guint totals_report_count(const Totals *totals);
const char *totals_report_name(const Totals *totals, guint report);
const StatsReport *totals_report_kind(const Totals *totals, guint report);
Table *totals_table(Totals *totals, guint report, TableDrain drain);

/* How many warnings and errors a recording has. */
guint count_warnings(Report *report);
