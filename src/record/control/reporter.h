/*
 * Decides where the journal lies, keeps it within --keep-last, and makes reports of it. An ordinary
 * run has one report, at its end. A session has any number, and between them its journal is in
 * memory and holds only what the next will need.
 */
#pragma once

#include "record/core/loop.h"

/* What came of making a report. */
typedef struct {
    char *report_path; /* NULL if none was written */
    GPtrArray *notes;  /* for the user; may be NULL */
    GError *error;
} Outcome;

void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* Called on another thread, once the report is there or has failed. */
typedef struct {
    void (*tell)(void *data, const Outcome *outcome);
    void *data;
} Audience;

/* Where a command wants a report, and who may not read it. */
typedef struct {
    const char *path;
    gboolean overwrite;
    mode_t umask;
} Destination;

typedef struct Reporter Reporter;

/* Claims the files that the options name, and gives the loop's recording its journal. */
Reporter *reporter_new(Loop *loop, GError **error);
/* Either the program could not be started, or it runs. */
void reporter_abandon(Reporter *reporter);
void reporter_begin(Reporter *reporter);
/* After each pass. */
void reporter_tend(Reporter *reporter, gint64 now);
/* After loop_finish, which gave `end`. It tells the user all but an error. */
Outcome reporter_finish(Reporter *reporter, gint64 end);
void reporter_free(Reporter *reporter);

const char *reporter_journal_name(const Reporter *reporter);
/* The report that is being recorded, or NULL. */
const char *reporter_path(const Reporter *reporter);

/* Slow work is done on a thread, one piece at a time. None of the rest may be called meanwhile. */
gboolean reporter_is_busy(const Reporter *reporter);
/* While nothing is being recorded. */
gboolean reporter_start(Reporter *reporter, Destination to, GError **error);
/* These three while something is. */
void reporter_stop(Reporter *reporter, Audience audience);
void reporter_cancel(Reporter *reporter, Audience audience);
void reporter_snapshot(Reporter *reporter, Destination to, Audience audience);
