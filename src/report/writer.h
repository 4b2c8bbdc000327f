/*
 * The bulk writer of reports. A table without rows is left out. The first failure is kept,
 * later rows are ignored, and report_writer_finish returns it.
 *
 *     REPORT_ADD(writer, PROCESSES, .pid = sql_int(7), .name = sql_text("xz"));
 */
#pragma once

#include <string.h>

#include "report/schema.h"

typedef enum {
    SQL_NULL,
    SQL_INT,
    SQL_REAL,
    SQL_TEXT,
} SqlType;

/* All zeros is NULL, so a row names only the columns that it fills. */
typedef struct {
    SqlType type;
    guint32 length;
    union {
        gint64 integer;
        double real;
        const char *text;
    };
} SqlValue;

static inline SqlValue sql_int(gint64 value)
{
    return (SqlValue){.type = SQL_INT, .integer = value};
}

static inline SqlValue sql_int_if(gboolean present, gint64 value)
{
    return (SqlValue){.type = present ? SQL_INT : SQL_NULL, .integer = value};
}

static inline SqlValue sql_real(double value)
{
    return (SqlValue){.type = SQL_REAL, .real = value};
}

/* The writer copies the text. A null pointer gives NULL. */
static inline SqlValue sql_text(const char *text)
{
    return text ? (SqlValue){.type = SQL_TEXT, .length = strlen(text), .text = text}
                : (SqlValue){0};
}

#define WRITER_ROW_MEMBER(name, ...) SqlValue name;
#define WRITER_ROW_TYPE(name, meaning) \
    typedef struct { \
        name##_COLUMNS(WRITER_ROW_MEMBER) \
    } Row_##name;
SCHEMA_TABLES(WRITER_ROW_TYPE)

typedef struct ReportWriter ReportWriter;

/* `path` must be absent or empty. It is no report until report_writer_finish succeeds. */
ReportWriter *report_writer_new(const char *path, GError **error);
void report_writer_free(ReportWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReportWriter, report_writer_free)

/* `row` points to the table's Row_ struct. */
void report_writer_add(ReportWriter *writer, TableId table, const void *row);
#define REPORT_ADD(writer, table, ...) \
    report_writer_add(writer, TABLE_##table, &(Row_##table){__VA_ARGS__})

/* The id of `text` in StringIds, where it is added if new. */
gint64 report_writer_string(ReportWriter *writer, const char *text);

/*
 * Between these two, SQLite works on a thread of its own. The caller may only add rows and strings,
 * and ask whether writing has failed.
 */
void report_writer_start_thread(ReportWriter *writer);
void report_writer_stop_thread(ReportWriter *writer);

void report_writer_execute(ReportWriter *writer, const char *sql);
gboolean report_writer_failed(const ReportWriter *writer);

/* Adds the ENUM_ tables and META_DATA_EXPORT, and commits. */
gboolean report_writer_finish(ReportWriter *writer, GError **error);
