#include "report/read/time_origin.h"

#include "report/read/database.h"
#include "report/read/scan.h"

#define SECOND ((gint64)1000000000)
#define DAY (86400 * SECOND)
#define LATEST_EPOCH_TIME (4 * EARLIEST_EPOCH_TIME)

gboolean is_time_column(const char *name)
{
    static const char *const names[] = {"start",   "end",      "timestamp", "startedAt",
                                        "endedAt", "openedAt", "closedAt"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strcasecmp(name, names[i]) == 0)
            return TRUE;
    }
    return FALSE;
}

/* The start of the first row of the first table that has one, or 0. */
static gint64 some_start(Report *report, sqlite3 *connection)
{
    for (const char *const *table = report_tables(report); *table; table++) {
        if (!has_stored_column(connection, *table, "start"))
            continue;
        sqlite3_stmt *statement = NULL;
        char *sql = sqlite3_mprintf("SELECT start FROM \"%w\"", *table);
        sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
        sqlite3_free(sql);
        gint64 start = statement && sqlite3_step(statement) == SQLITE_ROW
                           ? sqlite3_column_int64(statement, 0)
                           : 0;
        sqlite3_finalize(statement);
        if (start)
            return start;
    }
    return 0;
}

static void *find_earliest_start(Report *report)
{
    gint64 earliest = G_MAXINT64;
    for (const char *const *table = report_tables(report); *table; table++) {
        if (!report_has_column(report, *table, "start"))
            continue;
        g_autoptr(Scan) scan = scan_new(report, *table, "start");
        for (const ScanValue *row; (row = scan_next(scan));)
            earliest = row->integer ? MIN(earliest, row->integer) : earliest;
    }
    return g_memdup2(&earliest, sizeof earliest);
}

static void transfer_time(Archive *archive, Report *report G_GNUC_UNUSED, void *time)
{
    archive_value(archive, (gint64 *)time);
}

static gint64 earliest_start(Report *report)
{
    static const ReportCache cache = {find_earliest_start, g_free, .kind = "earliest start",
                                      sizeof(gint64), transfer_time};
    return *(const gint64 *)report_cached(report, &cache);
}

static gboolean is_far_past_the_end(const Report *report, gint64 time)
{
    gint64 duration = report_duration(report);
    return time < LATEST_EPOCH_TIME &&
           (time >= EARLIEST_EPOCH_TIME || (duration > 0 && time_between(duration, time) > DAY));
}

gint64 find_time_origin(Report *report, sqlite3 *connection)
{
    /* One row settles it for an ordinary file. */
    if (!is_far_past_the_end(report, some_start(report, connection)))
        return 0;
    gint64 earliest = earliest_start(report);
    if (!is_far_past_the_end(report, earliest))
        return 0;
    g_autoptr(Scan) scan = scan_new(report, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs");
    const ScanValue *session = scan_next(scan);
    /* Events may begin a little before their session. */
    gint64 lead = session ? time_between(session->integer, earliest) : G_MININT64;
    return lead >= -10 * SECOND && lead <= (report_duration(report) ?: DAY) && session->integer > 0
               ? session->integer
               : earliest;
}
