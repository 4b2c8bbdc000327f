/*
 * The rules of `weft analyze`. Each looks for one kind of wasted time and says where it is, how
 * much there is and what to try. Any thread may run any of them at any time.
 *
 * A new rule is a Rule in a file of this folder, a line in rules.c and a section of
 * docs/analyze.md.
 */
#pragma once

#include "analysis/table.h"
#include "model/window.h"

enum {
    MAX_RULE_OPTIONS = 3,
    DEFAULT_FINDING_LIMIT = 50,
};

/* A threshold, given as RULE:NAME=VALUE. */
typedef struct {
    const char *name;
    double usual;
    double least, most;
    const char *meaning;
} RuleOption;

typedef struct RuleRun RuleRun;

typedef struct {
    const char *name;
    const char *title;
    const char *problem; /* what a finding means, in a sentence or two */
    const char *advice;  /* what to try */
    const char *needs;   /* the data that it works on, to follow "the report has no" */
    RuleOption options[MAX_RULE_OPTIONS];
    const TableColumn *columns;
    gboolean numbers_rows;
    gboolean costs_bytes; /* its findings' cost is memory, not time */
    /* For scripts it keeps the table of nsys analyze: by duration, and without the last column. */
    gboolean adds_to_nsys;
    /* FALSE if the file has none of what it needs. */
    gboolean (*find)(RuleRun *run);
} Rule;

/* In the order of printing. Ends with NULL. */
extern const Rule *const rules[];

typedef struct {
    const Rule *rule;
    size_t limit; /* how many findings to keep */
    double options[MAX_RULE_OPTIONS];
    gboolean is_for_scripts;
} RuleRequest;

/* The rule with its usual options. */
RuleRequest rule_request(const Rule *rule);
/* Reads "NAME[:OPTION=VALUE...]". */
gboolean rule_request_parse(const char *text, RuleRequest *request, GError **error);

typedef struct {
    gint64 cost; /* the nanoseconds at stake; findings are ranked by it */
    /* Where to look. A finding that sums many events points at the longest, or spans them all. */
    gint64 start, duration;
    gint64 global_id; /* a globalTid; with `is_on_gpu`, a globalPid */
    gboolean is_on_gpu;
    gint64 device;
    gint64 stream; /* -1 for the GPU as a whole */
} Finding;

typedef struct {
    Table *table;      /* the costliest first */
    Finding *findings; /* one for each row of the table */
    /* Of all that were found, kept or not. */
    size_t count;
    gint64 cost;
    gboolean had_data;
    const Rule *rule;
} Findings;

/* NULL if the file is damaged. */
Findings *rule_run(const RuleRequest *request, Report *report, TimeWindow window, GError **error);
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)
