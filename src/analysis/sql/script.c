#include "analysis/sql/script.h"

#include <string.h>

#include "analysis/sql/functions.h"
#include "base/error.h"
#include "base/scratch.h"

struct Script {
    Report *report;
    sqlite3 *connection;
    char *sql;
    const char *current; /* where the statement starts */
    const char *rest;
    sqlite3_stmt *statement;
    int status; /* of its last step */
    gboolean was_refused;
};

static gboolean is_harmless_pragma(const char *name, const char *argument)
{
    static const char *const descriptions[] = {
        "table_info",  "table_xinfo", "table_list",      "index_list",       "index_info",
        "index_xinfo", "quick_check", "integrity_check", "foreign_key_list", NULL};
    static const char *const facts[] = {"page_count", "page_size",     "user_version",
                                        "encoding",   "function_list", NULL};
    g_autofree char *folded = g_ascii_strdown(name, -1);
    return g_strv_contains(descriptions, folded) || (!argument && g_strv_contains(facts, folded));
}

/*
 * The connection is read-only and can attach nothing, so this is a second fence. It also lets a
 * refusal come with its reason, before anything runs.
 */
static int authorize(void *data, int action, const char *first, const char *second,
                     const char *database, const char *trigger G_GNUC_UNUSED)
{
    Script *script = data;
    gboolean is_allowed;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
    case SQLITE_TRANSACTION:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        is_allowed =
            !g_strv_contains((const char *[]){"load_extension", "fts3_tokenizer", NULL}, second);
        break;
    case SQLITE_PRAGMA:
        is_allowed = is_harmless_pragma(first, second);
        break;
    default:
        /* SQLite asks about its catalogue even to start a function such as json_each. */
        is_allowed = g_strcmp0(database, "temp") == 0 ||
                     (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0);
    }
    script->was_refused |= !is_allowed;
    return is_allowed ? SQLITE_OK : SQLITE_DENY;
}

static unsigned line_at(const char *sql, size_t offset)
{
    unsigned line = 1;
    for (size_t i = 0; i < offset && sql[i]; i++)
        line += sql[i] == '\n';
    return line;
}

/* The end of the quoted text or the comment that begins at `at`, else the next byte. */
static char *skip_token(char *at)
{
    if (strncmp(at, "--", 2) == 0)
        return at + strcspn(at, "\r\n");
    gboolean is_comment = strncmp(at, "/*", 2) == 0;
    if (!is_comment && !strchr("'\"`[", *at))
        return at + 1;
    const char *closer = is_comment ? "*/" : *at == '[' ? "]" : (char[]){*at, 0};
    char *end = strstr(at + strlen(closer), closer);
    return end ? end + strlen(closer) : at + strlen(at);
}

/* Only LF ends a comment for SQLite, so it replaces CR in a script whose lines end in that alone.
 */
static char *with_line_feeds(const char *given)
{
    char *sql = g_strdup(given);
    const char *line_feed = strchr(sql, '\n');
    if (line_feed && line_feed[1])
        return sql;
    for (char *at = sql, *next; *at; at = next) {
        next = skip_token(at);
        for (char *inside = at; !strchr("'\"`[", *at) && inside < next; inside++)
            *inside = *inside == '\r' && inside[1] != '\n' ? '\n' : *inside;
    }
    return sql;
}

Script *script_new(Report *report, const char *given, GError **error)
{
    g_autofree char *sql = with_line_feeds(given);
    /* SQL copied from a web page may hold a no-break space, which SQLite takes for a letter. */
    const char *odd_space = strstr(sql, "\u00a0");
    if (odd_space) {
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED,
                    "line %u has a no-break space; type a plain one, or char(160) if it is meant",
                    line_at(sql, odd_space - sql));
        return NULL;
    }
    /* Whoever recorded whole command lines, and then asks for them, gets them. */
    gboolean is_full = g_strcmp0(report_setting(report, COMMAND_LINES_KEY), "full") == 0;
    sqlite3 *connection = (is_full ? report_connect_unmasked : report_connect)(report, error);
    if (!connection)
        return NULL;
    g_autoptr(Script) script = g_new(Script, 1);
    *script = (Script){report, connection, .current = sql, .rest = sql};
    script->sql = g_steal_pointer(&sql);
    /* A mistyped "column" would otherwise pass for a string. */
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_WORKER_THREADS, g_get_num_processors());
    sqlite3_set_authorizer(connection, authorize, script);
    if (sql_add_functions(connection, report) == SQLITE_OK)
        return g_steal_pointer(&script);
    g_set_error_literal(error, WEFT_ERROR, WEFT_ERROR_FAILED, sqlite3_errmsg(connection));
    return NULL;
}

void script_free(Script *script)
{
    if (!script)
        return;
    sqlite3_finalize(script->statement);
    sqlite3_close(script->connection);
    g_free(script->sql);
    g_free(script);
}

/* "line N: " where SQLite knows the place and there is more than one line to search. */
static char *place_of_failure(const Script *script)
{
    int offset = sqlite3_error_offset(script->connection);
    const char *line_break = strchr(script->sql, '\n');
    if (offset < 0 || !line_break || !line_break[1])
        return g_strdup("");
    return g_strdup_printf("line %u: ",
                           line_at(script->sql, script->current - script->sql + offset));
}

static gboolean explain_failure(const Script *script, GError **error)
{
    const char *cause = sqlite3_errmsg(script->connection);
    if (sqlite3_errcode(script->connection) == SQLITE_CORRUPT)
        report_fail(script->report, "%s", cause);
    if (!report_check(script->report, error))
        return FALSE;
    if (script->was_refused || sqlite3_errcode(script->connection) == SQLITE_READONLY)
        return fail_with(error, "a query can only read the report, and create TEMP tables and "
                                "views; this statement would do more");
    if (sqlite3_errcode(script->connection) == SQLITE_FULL)
        return fail_with(error,
                         "cannot use a temporary file in %s: the disk is full; set TMPDIR to a "
                         "folder with more room",
                         g_getenv("SQLITE_TMPDIR") ?: scratch_folder());

    g_autofree char *place = place_of_failure(script);
    gboolean lacks_table = g_str_has_prefix(cause, "no such table");
    return fail_with(error, "%s%s%s", place, cause,
                     lacks_table ? " (a report leaves out empty tables; to list the rest: "
                                   "SELECT name FROM sqlite_schema)"
                                 : "");
}

gboolean script_next_result(Script *script, GError **error)
{
    while (*script->rest) {
        g_clear_pointer(&script->statement, sqlite3_finalize);
        script->current = script->rest;
        script->was_refused = FALSE;
        if (sqlite3_prepare_v2(script->connection, script->current, -1, &script->statement,
                               &script->rest) != SQLITE_OK)
            return explain_failure(script, error);
        if (!script->statement)
            continue;
        script->status = sqlite3_step(script->statement);
        if (script->status != SQLITE_ROW && script->status != SQLITE_DONE)
            return explain_failure(script, error);
        if (sqlite3_column_count(script->statement) > 0)
            return TRUE;
    }
    return FALSE;
}

gboolean script_has_more(Script *script)
{
    sqlite3_stmt *next = NULL;
    gboolean has_more =
        sqlite3_prepare_v2(script->connection, script->rest, -1, &next, NULL) != SQLITE_OK || next;
    sqlite3_finalize(next);
    script->was_refused = FALSE;
    return has_more;
}

static void add_blob(Table *table, const guint8 *bytes, size_t size)
{
    g_autoptr(GString) digits = g_string_sized_new(2 * size);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(digits, "%02X", bytes[i]);
    TABLE_ADD(table, value_text(digits->str));
}

static void add_value(Table *table, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER) {
        TABLE_ADD(table, value_int(sqlite3_column_int64(statement, column)));
    } else if (type == SQLITE_FLOAT) {
        TABLE_ADD(table, value_real(sqlite3_column_double(statement, column)));
    } else if (type == SQLITE_BLOB) {
        const void *bytes = sqlite3_column_blob(statement, column);
        add_blob(table, bytes, sqlite3_column_bytes(statement, column));
    } else {
        TABLE_ADD(table, value_text((const char *)sqlite3_column_text(statement, column)));
    }
}

/* A join repeats names, and whoever reads JSON or CSV by name would keep only one of each. */
static void add_columns(Table *table, sqlite3_stmt *statement)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *given = sqlite3_column_name(statement, i);
        char *name = g_strdup(given);
        for (unsigned repeat = 1; g_hash_table_contains(taken, name); repeat++) {
            g_free(name);
            name = g_strdup_printf("%s:%u", given, repeat);
        }
        table_add_column(table, (TableColumn){name, COLUMN_ANY});
        g_hash_table_add(taken, name);
    }
}

Table *script_read_result(Script *script, TableDrain drain, GError **error)
{
    sqlite3_stmt *statement = script->statement;
    int column_count = sqlite3_column_count(statement);
    g_autoptr(Table) table = table_new(NULL);
    add_columns(table, statement);
    table->drain = drain;

    for (; script->status == SQLITE_ROW; script->status = sqlite3_step(statement)) {
        for (int i = 0; i < column_count; i++)
            add_value(table, statement, i);
    }
    gboolean is_whole = script->status == SQLITE_DONE ? report_check(script->report, error)
                                                      : explain_failure(script, error);
    return is_whole ? g_steal_pointer(&table) : NULL;
}
