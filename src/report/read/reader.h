/*
 * An open report: weft's own, or an Nsight Systems export of any version. It is untrusted and
 * never written to. Any thread may call anything here; what is returned lives until it is closed.
 *
 * Reading does not fail row by row. On damage a scan ends early and the report keeps the first
 * failure, so whoever produces a result calls report_check before handing it on.
 */
#pragma once

#include <sqlite3.h>

#include "base/cache/archive.h"
#include "report/schema.h"

typedef struct Report Report;

/*
 * Given X.nsys-rep, X.qdrep or a missing X, opens X.sqlite, or else the run's journal. Command
 * lines are read with their secrets masked.
 */
Report *report_open(const char *path, GError **error);
/* Takes `fd`, a report in a file without a name. Messages call it `name`. */
Report *report_open_descriptor(const char *name, int fd, GError **error);
void report_close(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_close)

/* FALSE, with the cause, once any read has failed. */
gboolean report_check(Report *report, GError **error);
/* Keeps "PATH is damaged: ..." as the failure, unless there is one already. */
void report_fail(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The file that was opened. */
const char *report_path(const Report *report);
/* The X.nsys-rep or X.qdrep that was named in its place, or NULL. */
const char *report_capture_path(const Report *report);
gboolean report_is_from_weft(const Report *report);
/* The length of the recording by ANALYSIS_DETAILS, or 0 if the file does not say. */
gint64 report_duration(const Report *report);

/* Of an Nsight export, as SCHEMA_VERSION makes it; 0 if the file does not say. */
int report_schema_version(const Report *report);
/* Every MissingColumn. */
const Array *report_missing_columns(const Report *report);
/* What scans take off the stored times, so that they count from the start of the recording. */
gint64 report_time_origin(const Report *report);

/* A value in META_DATA_CAPTURE, or NULL. */
const char *report_setting(Report *report, const char *name);

/* Every table and view, ending with NULL. */
const char *const *report_tables(const Report *report);
/*
 * What this file calls `table`, or NULL if it has none. Here and in scans, case does not matter
 * and a table is found under the names that other versions give it.
 */
const char *report_table_name(const Report *report, const char *table);
/* Ends with NULL; empty for a missing table. */
const char *const *report_columns(Report *report, const char *table);
gboolean report_has_column(Report *report, const char *table, const char *column);
gboolean report_has_rows(Report *report, const char *table);

/* A row of StringIds, or NULL if the id dangles. */
const char *report_string(const Report *report, gint64 id);
/* The same, but a dangling id reads "[unknown string ID]". */
const char *report_name(Report *report, gint64 id);
/* The label of an ENUM_ value: the built-in one, else the file's, else the number. */
const char *report_enum_label(Report *report, const char *table, gint64 id);

/* A lasting copy. Equal texts give the same pointer, also the same as report_string's. */
const char *report_intern(Report *report, const char *text);
const char *report_intern_printf(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A new read-only connection, for one thread at a time. The caller closes it. */
sqlite3 *report_connect(const Report *report, GError **error);
sqlite3 *report_connect_unmasked(const Report *report, GError **error);

/* Something derived from the file, built on first use and then shared. */
typedef struct {
    void *(*load)(Report *report);
    GDestroyNotify free;
    gboolean is_bulky; /* a copy of whole tables, which only summaries and rules use */
    /* With these, that of a large report is archived. `transfer` reads into `size` zeros. */
    const char *kind;
    size_t size;
    void (*transfer)(Archive *archive, Report *report, void *value);
    /* If it depends on more than the file: whether what was read from an archive still holds. */
    gboolean (*is_current)(Report *report, const void *value);
} ReportCache;
/* `cache` must be static: its address is the key. `load` may use other caches. */
const void *report_cached(Report *report, const ReportCache *cache);
/* Frees the bulky ones, until they are next needed. No thread may be using any. */
void report_drop_bulky_caches(Report *report);
