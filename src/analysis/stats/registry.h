/* The reports of `weft stats`. Any thread may run any of them at any time. */
#pragma once

#include "analysis/table.h"
#include "model/window.h"

typedef struct Summary Summary;
typedef struct SummarySpec SummarySpec;

/* What may follow a report's name, after a colon. */
typedef enum {
    VARIANT_BASE = 1 << 0,      /* :base */
    VARIANT_MANGLED = 1 << 1,   /* :mangled */
    VARIANT_NVTX_NAME = 1 << 2, /* :nvtx-name */
    VARIANT_ADDRESS = 1 << 3,   /* :address */
    VARIANT_INLINE = 1 << 4,    /* :inline */
    VARIANT_FUNCTION = 1 << 5,  /* :function */
    VARIANT_MODULE = 1 << 6,    /* :module */
    VARIANT_FILE = 1 << 7,      /* :file */
    VARIANT_LINE = 1 << 8,      /* :line */
    VARIANT_CALLERS = 1 << 9,   /* :callers */
    VARIANT_PEAK = 1 << 10,     /* :peak */
    VARIANT_END = 1 << 11,      /* :end */
    VARIANT_FOLDED = 1 << 12,   /* :folded */
} StatsVariant;
/* By the number of the bit. Ends with NULL. */
extern const char *const stats_variant_names[];

typedef struct {
    Report *report;
    TimeWindow window;
    StatsVariant variants;
    TableDrain drain;         /* optional; traces and the summary engine use it */
    gboolean is_for_reading;  /* by a person, so that a tree is drawn, and shortened */
    gboolean is_for_overview; /* so that it may share work with the others */
} StatsQuery;

typedef enum {
    STATS_OVERVIEW, /* a summary that is printed when no report is named, if it has rows */
    STATS_SUMMARY,  /* a summary that only regroups another, so it is printed on request */
    STATS_TRACE,    /* a row for each event */
} StatsRole;

/* The part of a Selection that a report cannot obey. stats_run then says so in its note. */
typedef enum {
    IGNORES_NOTHING,
    IGNORES_THREADS,   /* its rows belong to whole processes */
    IGNORES_PROCESSES, /* and threads */
    IGNORES_GAPS,      /* between the instances of a range */
} StatsIgnores;

/* It has either `summary`, for the summary engine to run, or `build`. */
typedef struct {
    const char *name;
    const char *old_names; /* separated by spaces, or NULL */
    const char *title;
    const char *description;
    StatsRole role;
    StatsVariant variants;
    /* Tables that must all have rows for it to have any; "A|B" is either. Ends with NULL. */
    const char *needs[4];
    /* An overview leaves it out if this table has rows, since another report then says more. */
    const char *yields_to;
    /* If set, an overview has it only where this says so. */
    gboolean (*is_of_interest)(Report *report);
    StatsIgnores ignores;
    const SummarySpec *summary;
    Table *(*build)(const StatsQuery *query);

    /* For a total over files of what `build` gives. Its columns say how most of it is combined. */
    const SummarySpec
        *total_statistics; /* gives the medians and the like; its labels are the keys */
    void (*finish_total)(Table *table); /* has the last word, and sets the note */
} StatsReport;

/* In the order of printing. Ends with NULL. */
extern const StatsReport *const stats_reports[];

/* Looks up "NAME[:VARIANT...]", under today's names and the old ones. */
const StatsReport *stats_find(const char *name, StatsVariant *variants, GError **error);

/* What to run where nobody named it: NAME:folded if that changes anything, or else its name. */
const char *stats_usual_name(const StatsReport *kind, Report *report);

/* Its title, which names the sampled event where that is not CPU time. */
const char *stats_title(const StatsReport *kind, Report *report);

/* FALSE if the file lacks what it `needs`, or all of its summary's sources. It is quick. */
gboolean stats_may_have_rows(const StatsReport *kind, Report *report);

/* Whether it is printed when no report is named. */
gboolean stats_is_in_overview(const StatsReport *kind, Report *report);

/* Takes from `window` what `kind` ignores, using `room`. Returns what to tell of it, or NULL. */
const char *stats_fit_window(const StatsReport *kind, TimeWindow *window, Selection *room);

/* The table has no rows if the file has no such data. NULL if the file is damaged. */
Table *stats_run(const StatsReport *kind, const StatsQuery *query, GError **error);

/*
 * Runs the reports of the overview, several at a time, and hands their tables to `take` in order,
 * on any thread. It stops if that sets the error, or if the file is damaged.
 */
typedef gboolean (*StatsTake)(const StatsReport *kind, const Table *table, void *data,
                              GError **error);
gboolean stats_run_overview(const StatsQuery *query, StatsTake take, void *data, GError **error);

/*
 * The durations or sizes (gint64, in no order) behind one row of what stats_run gives for the same
 * query. Empty unless `kind` has a `summary` and that row.
 */
Array *stats_row_values(const StatsReport *kind, const StatsQuery *query, size_t row,
                        GError **error);
