/* The SQLite file under a report: telling what it is, connecting safely, and its tables' shapes. */
#pragma once

#include <sys/stat.h>

#include "report/descriptor_vfs.h"
#include "report/read/pages.h"

typedef struct Database {
    char *path;
    PageFile pages;
    guint64 size;          /* with its write-ahead log */
    int log_fd;            /* of PATH-wal, if some pages are newer there; else -1 */
    gboolean is_decodable; /* the pages in the file are the whole truth, and text is UTF-8 */
    struct stat status;    /* when it was opened */
    gboolean was_settled;  /* so that any later change shows in that */
} Database;

/* The error says what the file is instead, if it is no whole SQLite database. */
Database *database_open(const char *path, GError **error);
/* Takes `fd`, a file without a name or logs, and calls it `path`. */
Database *database_open_descriptor(const char *path, int fd, GError **error);
void database_close(Database *database);

/* Where the file is, in the cache too. NULL if it has no name, or has changed since it was opened.
 */
char *database_current_path(const Database *database);

sqlite3 *database_connect(const Database *database, GError **error);

/* FALSE for every column of a view. Without a `column`, whether `table` is there and is no view. */
gboolean has_stored_column(sqlite3 *connection, const char *table, const char *column);

/* Whether it was written in one go, and so holds no remains of deleted rows. */
gboolean database_is_unedited(const Database *database);

/* sqlite3_exec of what sqlite3_mprintf makes. Returns SQLite's status. */
int execute_printf(sqlite3 *connection, const char *format, ...);

typedef struct {
    GStrv columns;
    gboolean lacks_rowid;
    guint32 root_page;       /* 0 unless the page decoder can read it */
    int rowid_column;        /* the INTEGER PRIMARY KEY, or -1 */
    GByteArray *stores_real; /* for each column: whole numbers on disk stand for reals */
} TableShape;

/* NULL if SQLite fails; sqlite3_errmsg has the cause. */
TableShape *table_shape_read(sqlite3 *connection, const char *table);
void table_shape_free(TableShape *shape);
/* The position of a column, or -1. */
int table_shape_find(const TableShape *shape, const char *column);

/* For scans. The shape is NULL if the table is missing or unreadable. */
typedef struct Report Report;
const Database *report_database(const Report *report);
const struct Secrets *report_secrets(const Report *report);
const TableShape *report_table_shape(Report *report, const char *table);
/* Whether it lacks a column without which its rows mean nothing. */
gboolean report_leaves_out(const Report *report, const char *table);
