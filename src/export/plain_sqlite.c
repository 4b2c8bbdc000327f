/* A copy of the report in which each view has become a table, and no secret is left. */
#include "base/error.h"
#include "base/progress.h"
#include "export/export.h"
#include "report/read/database.h"
#include "report/read/secrets.h"

enum {
    PAGES_PER_STEP = 1024,
    STEPS_PER_CHECK = 100000,
    /* The most that the views may cost, so that one which never ends cannot fill the disk. */
    FREE_STEPS = 10000000,
    STEPS_PER_FILE_BYTE = 1000,
};

static int copy_pages(sqlite3 *source, sqlite3 *copy)
{
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
    if (!backup)
        return sqlite3_errcode(copy);
    g_autoptr(Progress) progress = progress_new("Copying");
    while (sqlite3_backup_step(backup, PAGES_PER_STEP) == SQLITE_OK) {
        int total = sqlite3_backup_pagecount(backup);
        progress_update(progress, total - sqlite3_backup_remaining(backup), total);
    }
    return sqlite3_backup_finish(backup);
}

typedef struct {
    GPtrArray *names;
    guint done;
    gint64 steps_left;
    Progress *progress;
} Views;

static int note_view(void *data, int count G_GNUC_UNUSED, char **row, char **names G_GNUC_UNUSED)
{
    g_ptr_array_add(data, g_strdup(row[0]));
    return 0;
}

static int count_steps(void *data)
{
    Views *views = data;
    progress_update(views->progress, views->done, views->names->len);
    return (views->steps_left -= STEPS_PER_CHECK) < 0;
}

static int replace_view(sqlite3 *copy, const char *name)
{
    return execute_printf(copy,
                          "CREATE TABLE \"weft: filling\" AS SELECT * FROM \"%w\";"
                          "DROP VIEW \"%w\"; ALTER TABLE \"weft: filling\" RENAME TO \"%w\"",
                          name, name, name);
}

static int replace_views(sqlite3 *copy, GPtrArray *names, guint64 file_size)
{
    g_autoptr(Progress) progress = progress_new("Turning views into tables");
    Views views = {names, 0, FREE_STEPS + STEPS_PER_FILE_BYTE * file_size, progress};
    sqlite3_progress_handler(copy, STEPS_PER_CHECK, count_steps, &views);
    /* Otherwise a rename is refused while another view names the one that was just dropped. */
    sqlite3_db_config(copy, SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 1, NULL);
    int status = SQLITE_OK;
    for (; status == SQLITE_OK && views.done < names->len; views.done++)
        status = replace_view(copy, names->pdata[views.done]);
    sqlite3_progress_handler(copy, 0, NULL, NULL);
    return status;
}

/* Pages are copied unread, so damage would otherwise pass unnoticed. */
static void read_every_table(Report *report, GPtrArray *views)
{
    for (const char *const *table = report_tables(report); *table; table++) {
        if (g_ptr_array_find_with_equal_func(views, *table, g_str_equal, NULL))
            continue;
        g_autoptr(Scan) scan = scan_new_raw(report, *table, "rowid");
        while (scan_next(scan))
            ;
    }
}

/* Of the tables that are views in the report, or else of the others. */
static int remove_secrets(Report *report, sqlite3 *copy, GPtrArray *views, gboolean of_views)
{
    int status = SQLITE_OK;
    sqlite3_db_config(copy, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    for (const char *const *table = report_tables(report); status == SQLITE_OK && *table; table++) {
        if (g_ptr_array_find_with_equal_func(views, *table, g_str_equal, NULL) == of_views)
            status = secrets_remove_from(report, copy, *table);
    }
    return status;
}

/* Deleted rows stay in free pages and in the gaps of others, until every page is written anew. */
static int drop_remains(Report *report, sqlite3 *copy)
{
    if (report_is_from_weft(report) && database_is_unedited(report_database(report)) &&
        !sqlite3_total_changes(copy))
        return SQLITE_OK;
    sqlite3_limit(copy, SQLITE_LIMIT_ATTACHED, 1);
    return sqlite3_exec(copy, "VACUUM", NULL, NULL, NULL);
}

static gboolean write_plain_sqlite(const ExportRequest *request, const char *path, GError **error)
{
    Report *report = request->report;
    g_autoptr(sqlite3) source = report_connect_unmasked(report, error);
    if (!source)
        return FALSE;
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func(g_free);
    if (sqlite3_exec(source, "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOTNULL",
                     note_view, views, NULL) != SQLITE_OK)
        report_fail(report, "%s", sqlite3_errmsg(source));
    read_every_table(report, views);
    if (!report_check(report, error))
        return FALSE;

    g_autoptr(sqlite3) copy = connect_for_writing(path, error);
    if (!copy)
        return FALSE;
    /* The copied header may turn a write-ahead log on, once it is read. */
    int status = copy_pages(source, copy)
                     ?: sqlite3_exec(copy, "SELECT 1 FROM sqlite_master; PRAGMA journal_mode = OFF",
                                     NULL, NULL, NULL);
    /* Tables first, since a view may copy from them. */
    status = status ?: remove_secrets(report, copy, views, FALSE);
    status = status ?: replace_views(copy, views, report_database(report)->size);
    status = status ?: remove_secrets(report, copy, views, TRUE);
    status = status ?: drop_remains(report, copy);
    if (status == SQLITE_OK)
        return TRUE;
    return fail_with(error, "cannot copy %s: %s", report_path(report),
                     status == SQLITE_INTERRUPT ? "a view does not come to an end"
                                                : connection_failure(copy));
}

const ExportFormat plain_sqlite_format = {
    .name = "sqlite", .suffix = ".plain.sqlite", .write_file = write_plain_sqlite};
