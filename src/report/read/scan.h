/*
 * The column scan: how everything reads a report's rows.
 *
 *     g_autoptr(Scan) scan = scan_new(report, "OSRT_API", "start, end, nameId");
 *     for (const ScanValue *row; (row = scan_next(scan));)
 *         total += time_between(row[0].integer, row[1].integer);
 *     return report_check(report, error);
 *
 * Ordinary tables are decoded straight from their pages; the rest go through SQLite.
 */
#pragma once

#include "report/read/reader.h"
#include "report/read/time_index.h"
#include "report/read/value.h"

typedef struct Scan Scan;

/*
 * Rows come in rowid order. A missing table has none, and a missing column is all NULL.
 * "a|b" is the first of those columns that exists. "rowid" is the row's number; in a view, its
 * position from 1.
 *
 * Times count from the start of the recording, whatever they count from in the file. A table that
 * lacks an essential column (needed_columns.h) has no rows.
 */
Scan *scan_new(Report *report, const char *table, const char *columns);
/* Every row as it is stored, for copying a table out. */
Scan *scan_new_raw(Report *report, const char *table, const char *columns);
/* The same without the page decoder, for tests and benchmarks to compare with. */
Scan *scan_new_through_sqlite(Report *report, const char *table, const char *columns);
void scan_free(Scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

/* What a scan must know to use a table's index by time. model/events/events.h has the callers. */
typedef struct {
    const char *name; /* tells apart the ways to measure one table; needed only at the start */
    TimeBounds (*measure)(const ScanValue *rows, size_t count, const void *data);
    gboolean (*is_wanted)(gint64 start, gint64 end, const void *data);
    void *data;
    GDestroyNotify free; /* of `data`, or NULL */
    gboolean drops_rows; /* those whose first column is a time that is not wanted */
} ScanTimes;

/*
 * As scan_new, but it may skip rows that are not wanted. If the table has no index yet, it skips
 * none, and leaves an index once it has read them all.
 */
Scan *scan_new_timed(Report *report, const char *table, const char *columns, ScanTimes times);
/* From now on it may also skip rows that are shorter. */
void scan_skip_shorter(Scan *scan, gint64 length);
/* Of the whole table. This uses up the scan, which must be unread and must want every row. */
TimeBounds scan_bounds(Scan *scan);

/* A value for each column, valid until the next call. NULL at the end, or on damage. */
const ScanValue *scan_next(Scan *scan);
/* The same for all the rows that are at hand, one after another. There is at least one. */
const ScanValue *scan_next_rows(Scan *scan, size_t *count);

size_t scan_column_count(const Scan *scan);
/* From 0 to 1. Always 0 for a scan through SQLite. */
double scan_share_read(const Scan *scan);
gboolean scan_decodes_pages(const Scan *scan);

/* How many parts scan_in_parallel makes: from 1 to the number of cores. */
guint scan_part_count(const Scan *scan);
/*
 * Calls `work` once for each part of an unread scan, each on its own thread, and waits for them.
 * The parts are consecutive runs of rows, in the order of `index`.
 */
typedef void (*ScanWork)(Scan *part, guint index, void *data);
void scan_in_parallel(Scan *scan, ScanWork work, void *data);

/*
 * For finding a few rows among many, on all cores. `pick` returns whether it wants the row, and
 * then fills `element`. The result has the elements in the order of their rows.
 */
typedef gboolean (*ScanPick)(Report *report, const ScanValue *row, void *element);
Array *scan_pick(Scan *scan, size_t element_size, ScanPick pick);

/* Arithmetic on times from a file saturates, because they can be anything. */
static inline gint64 time_between(gint64 start, gint64 end)
{
    gint64 length;
    if (__builtin_sub_overflow(end, start, &length))
        return end < start ? G_MININT64 : G_MAXINT64;
    return length;
}

static inline gint64 saturating_add(gint64 a, gint64 b)
{
    gint64 sum;
    return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? G_MININT64 : G_MAXINT64) : sum;
}
