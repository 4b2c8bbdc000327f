/* The summary engine: groups values by their labels and gives count, total, median and the rest. */
#pragma once

#include "analysis/stats/group_store.h"
#include "analysis/stats/registry.h"
#include "model/events/events.h"

enum {
    MAX_LABELS = 6,
};

/* Spans in one table of the report. */
typedef struct SummarySource SummarySource;
struct SummarySource {
    const char *table;
    /* The columns that `label` reads, as for scan_new. Without them, spans go by their function. */
    const char *keys;
    /*
     * Fills a cell for each of the spec's labels, or returns FALSE to leave such rows out. It is
     * asked about each distinct set of keys, not each row, and from several threads.
     */
    gboolean (*label)(const SummarySource *source, const StatsQuery *query, const ScanValue *keys,
                      Value *labels);
    const char *tag;      /* for `label`, where one function serves several sources */
    const char *value;    /* the column to sum; by default, end - start */
    EventFlags flags;     /* such as ONLY_FINISHED */
    gboolean gpu_markers; /* those of the table, and not its other rows */
    gboolean folds; /* a text among the keys is a range's name, whose suffix :folded leaves out */
    guint process_key; /* unless 0, the position of a globalTid whose process alone matters */
};

struct SummarySpec {
    const char *count_name;
    TableColumn labels[MAX_LABELS + 1]; /* the last is the row's name */
    /* If set, the values are bytes, and this heads their total. */
    const char *bytes_name;
    gboolean in_single_bytes;     /* not in millions */
    const SummarySource *sources; /* ends with an empty entry */
    /* Takes the place of summary_scan, for values that need more than that. */
    void (*collect)(Summary *summary, const StatsQuery *query, const SummarySource *source);
};

#define SOURCES(...) \
    .sources = (const SummarySource[]) \
    { \
        __VA_ARGS__, \
        { \
            0 \
        } \
    }

/* Avg, Med, Min, Max and StdDev, each after `prefix`. The cells are empty for no values. */
void table_add_statistics_columns(Table *table, const char *prefix, ColumnKind kind);
void table_add_statistics(Table *table, const Statistics *statistics);

size_t summary_label_count(const SummarySpec *spec);

struct Summary {
    const SummarySpec *spec;
    GroupStore groups;
};

Summary *summary_new(const SummarySpec *spec);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

/* The values with these labels, to add one to. It is valid until the next call. Texts are copied.
 */
Series *summary_series(Summary *summary, const Value *labels);
/* Moves many values in. */
void summary_add_series(Summary *summary, const Value *labels, Series *series);

/* A new summary with the values of all the spec's sources. */
Summary *summary_collect(const SummarySpec *spec, const StatsQuery *query);
/* Adds the rows of `source` that touch the query's window, reading on all cores. */
void summary_scan(Summary *summary, const StatsQuery *query, const SummarySource *source);

/* A row for each set of labels, largest total first. It takes the values out of the summary. */
Table *summary_table(Summary *summary);
/* The same, less the rows that `drain` took. */
Table *summary_table_through(Summary *summary, TableDrain drain);
/* The same from each group's statistics, for values that were kept elsewhere. */
Table *summary_table_of(const SummarySpec *spec, GroupRanking *ranking, TableDrain drain);
/* In place of that table, the values (gint64) behind one of its rows. */
Array *summary_row_values(Summary *summary, size_t row);

/* For `label`: an empty string to build one text in. Each thread has its own. */
GString *label_scratch(void);
/* For `label`: fills in the source's tag, if it has one, and then `name`. Returns TRUE. */
gboolean set_labels(const SummarySource *source, Value *labels, const char *name);

/* A `label` for the string that the first key names. Rows where it is NULL are left out. */
gboolean label_by_name(const SummarySource *source, const StatsQuery *query, const ScanValue *keys,
                       Value *labels);
