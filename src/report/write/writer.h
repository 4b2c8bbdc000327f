/*
 * The bulk writer of reports. A table without rows is left out. The first failure is kept,
 * later rows are ignored, and report_writer_finish returns it.
 *
 *     REPORT_ADD(writer, PROCESSES, .pid = value_int(7), .name = value_text("xz"));
 */
#pragma once

#include "base/value.h"
#include "report/schema.h"
#include "report/write/table_writer.h"

#define WRITER_ROW_MEMBER(name, ...) Value name;
#define WRITER_ROW_TYPE(name, meaning) \
    typedef struct { \
        name##_COLUMNS(WRITER_ROW_MEMBER) \
    } Row_##name;
SCHEMA_TABLES(WRITER_ROW_TYPE)

typedef struct ReportWriter ReportWriter;

/* `path` must be absent or empty. It is no report until report_writer_finish succeeds. */
ReportWriter *report_writer_new(const char *path, GError **error);
/* Tests reach deep trees and the lock page sooner with another layout. */
ReportWriter *report_writer_new_with_layout(const char *path, PageLayout layout, GError **error);
void report_writer_free(ReportWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReportWriter, report_writer_free)

/* `row` points to the table's Row_ struct. Its texts are copied. */
void report_writer_add(ReportWriter *writer, TableId table, const void *row);
#define REPORT_ADD(writer, table, ...) \
    report_writer_add(writer, TABLE_##table, &(Row_##table){__VA_ARGS__})

/* The declared table that report_writer_add adds to. */
TableWriter *report_writer_table(ReportWriter *writer, TableId table);

/* The id of `text` in StringIds, where it is added if new. */
gint64 report_writer_string(ReportWriter *writer, const char *text);

/* For a table whose shape is not the schema's. The writer owns it, and leaves out taken keys. */
TableWriter *report_writer_add_table(ReportWriter *writer, const char *name);

/* Runs it at the end, when all rows are in. */
void report_writer_execute(ReportWriter *writer, const char *sql);

/* For a report that will be synced: the disk works all along, so little is left to wait for. */
void report_writer_write_behind(ReportWriter *writer);

void report_writer_fail(ReportWriter *writer, const char *cause);
gboolean report_writer_failed(const ReportWriter *writer);

/* Adds the ENUM_ tables and META_DATA_EXPORT, and commits. */
gboolean report_writer_finish(ReportWriter *writer, GError **error);
