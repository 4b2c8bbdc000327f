#include "report/read/scan.h"

#include <string.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "report/read/database.h"
#include "report/read/time_origin.h"

enum {
    MIN_BYTES_PER_PART = 1 << 20,
    MAX_PARTS = 32,
    /* A view can be made to run for ever. Honest ones take far fewer steps than these. */
    STEPS_PER_CHECK = 10000,
    FREE_STEPS = 10000000,
    STEPS_PER_FILE_BYTE = 1000,
};

struct Scan {
    const ScanValue *next_row; /* of those decoded so far */
    size_t rows_left;
    size_t column_count;

    Report *report;
    const char *table;
    PageField *fields;
    gboolean has_ended;
    gboolean *is_shifted; /* for each column; NULL unless the report has a time origin */

    /* The page decoder's path. */
    Array *leaves;
    PageReader *reader;
    size_t leaf_count, leaves_done;
    Progress *progress;

    /* SQLite's path. */
    sqlite3 *connection;
    sqlite3_stmt *statement;
    ScanValue *row;
    gint64 rows_done;
    gint64 steps_left;
};

static gboolean shows_progress;

void scan_show_progress(gboolean show)
{
    shows_progress = show;
}

static PageField find_field(const TableShape *shape, const char *alternatives)
{
    g_auto(GStrv) names = g_strsplit(alternatives, "|", -1);
    for (char **name = names; *name; name++) {
        int position = table_shape_find(shape, g_strstrip(*name));
        if (position >= 0 && position != shape->rowid_column)
            return (PageField){position, shape->stores_real->data[position]};
        if (position >= 0 || strcmp(*name, "rowid") == 0)
            return (PageField){FIELD_ROWID};
    }
    return (PageField){FIELD_MISSING};
}

static Scan *scan_prepare(Report *report, const char *table, const TableShape *shape,
                          const char *columns)
{
    g_auto(GStrv) names = g_strsplit(columns, ",", -1);
    Scan *scan = g_new0(Scan, 1);
    scan->report = report;
    scan->table = report_table_name(report, table);
    scan->has_ended = !shape;
    scan->column_count = g_strv_length(names);
    scan->fields = g_new0(PageField, scan->column_count);
    for (size_t i = 0; shape && names[i]; i++)
        scan->fields[i] = find_field(shape, names[i]);
    return scan;
}

static gboolean end_with_fault(Scan *scan, PageFault fault)
{
    if (fault.what)
        report_fail(scan->report, "in %s, page %u %s", scan->table, fault.page, fault.what);
    scan->has_ended = TRUE;
    return FALSE;
}

static void start_decoding(Scan *scan, const Array *leaves, size_t first, size_t end)
{
    scan->leaf_count = end - first;
    scan->reader = page_reader_new(&report_database(scan->report)->pages,
                                   end ? &array_index(leaves, guint32, first) : NULL,
                                   scan->leaf_count, scan->fields, scan->column_count);
}

static void shift_times(const Scan *scan)
{
    gint64 origin = report_time_origin(scan->report);
    ScanValue *values = (ScanValue *)scan->next_row;
    for (size_t i = 0; values && i < scan->rows_left * scan->column_count; i++) {
        if (scan->is_shifted[i % scan->column_count] && values[i].integer)
            values[i] = (ScanValue){.type = VALUE_INT,
                                    .integer = time_from_origin(values[i].integer, origin)};
    }
}

static gboolean decode_next_page(Scan *scan)
{
    PageFault fault = {0};
    scan->next_row = page_reader_next(scan->reader, &scan->rows_left, &fault);
    if (++scan->leaves_done % 256 == 0)
        progress_update(scan->progress, scan->leaves_done, scan->leaf_count);
    return scan->next_row || end_with_fault(scan, fault);
}

Scan *scan_new_raw(Report *report, const char *table, const char *columns)
{
    const TableShape *shape = report_table_shape(report, table);
    const Database *database = report_database(report);
    if (!shape || !shape->root_page || !database->is_decodable)
        return scan_new_through_sqlite(report, table, columns);

    Scan *scan = scan_prepare(report, table, shape, columns);
    PageFault fault = {0};
    scan->leaves = pages_list_leaves(&database->pages, shape->root_page, &fault);
    start_decoding(scan, scan->leaves, 0, scan->leaves->len);
    if (fault.what)
        end_with_fault(scan, fault);
    if (shows_progress) {
        g_autofree char *name =
            g_strcanon(g_strdup(table), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
        g_autofree char *label = g_strconcat("Reading ", name, NULL);
        scan->progress = progress_new(label);
    }
    return scan;
}

Scan *scan_new(Report *report, const char *table, const char *columns)
{
    if (report_leaves_out(report, table))
        return scan_prepare(report, table, NULL, columns);
    Scan *scan = scan_new_raw(report, table, columns);
    if (!report_time_origin(report) || scan->has_ended)
        return scan;
    const char *const *names = report_columns(report, table);
    scan->is_shifted = g_new(gboolean, scan->column_count);
    for (size_t i = 0; i < scan->column_count; i++) {
        int position = scan->fields[i].position;
        scan->is_shifted[i] = position >= 0 && is_time_column(names[position]);
    }
    return scan;
}

static int spend_steps(void *data)
{
    Scan *scan = data;
    scan->steps_left -= STEPS_PER_CHECK;
    return scan->steps_left < 0;
}

static gboolean end_with_status(Scan *scan, int status)
{
    if (status != SQLITE_DONE)
        report_fail(scan->report, "in %s, %s", scan->table,
                    status == SQLITE_INTERRUPT ? "the view does not come to an end"
                                               : sqlite3_errmsg(scan->connection));
    scan->has_ended = TRUE;
    return FALSE;
}

static char *select_statement(const Scan *scan, const TableShape *shape)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    for (size_t i = 0; i < scan->column_count; i++) {
        int position = scan->fields[i].position;
        sqlite3_str_appendall(sql, i ? ", " : "SELECT ");
        if (position >= 0)
            sqlite3_str_appendf(sql, "\"%w\"", shape->columns[position]);
        else
            sqlite3_str_appendall(sql, position == FIELD_ROWID && !shape->lacks_rowid ? "_rowid_"
                                                                                      : "NULL");
    }
    /* An index that covers the columns would change the order. */
    sqlite3_str_appendf(sql, " FROM \"%w\" NOT INDEXED", scan->table);
    return sqlite3_str_finish(sql);
}

Scan *scan_new_through_sqlite(Report *report, const char *table, const char *columns)
{
    const TableShape *shape = report_table_shape(report, table);
    Scan *scan = scan_prepare(report, table, shape, columns);
    if (!shape)
        return scan;

    g_autoptr(GError) error = NULL;
    scan->connection = report_connect(report, &error);
    if (!scan->connection) {
        report_fail(report, "%s", error->message);
        scan->has_ended = TRUE;
        return scan;
    }
    guint64 file_size = report_database(report)->size;
    scan->steps_left = FREE_STEPS + STEPS_PER_FILE_BYTE * file_size;
    sqlite3_progress_handler(scan->connection, STEPS_PER_CHECK, spend_steps, scan);
    sqlite3_limit(scan->connection, SQLITE_LIMIT_LENGTH, MIN(2 * file_size, G_MAXINT32));

    scan->row = g_new0(ScanValue, scan->column_count);
    char *sql = select_statement(scan, shape);
    int status = sqlite3_prepare_v2(scan->connection, sql, -1, &scan->statement, NULL);
    sqlite3_free(sql);
    if (status != SQLITE_OK)
        end_with_status(scan, status);
    return scan;
}

static ScanValue column_value(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        return (ScanValue){0};
    case SQLITE_INTEGER:
        return (ScanValue){.type = VALUE_INT, .integer = sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
        return scan_value_of_real(sqlite3_column_double(statement, column));
    default: {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        return (ScanValue){.type = VALUE_TEXT,
                           .text = text ? text : "",
                           .length = text ? sqlite3_column_bytes(statement, column) : 0};
    }
    }
}

static gboolean step_statement(Scan *scan)
{
    int status = sqlite3_step(scan->statement);
    if (status != SQLITE_ROW)
        return end_with_status(scan, status);
    scan->rows_done++;
    for (size_t i = 0; i < scan->column_count; i++) {
        scan->row[i] = column_value(scan->statement, i);
        if (scan->fields[i].position == FIELD_ROWID && scan_is_null(&scan->row[i]))
            scan->row[i] = (ScanValue){.type = VALUE_INT, .integer = scan->rows_done};
    }
    scan->next_row = scan->row;
    scan->rows_left = 1;
    return TRUE;
}

const ScanValue *scan_next(Scan *scan)
{
    while (G_UNLIKELY(!scan->rows_left)) {
        if (scan->has_ended || !(scan->reader ? decode_next_page(scan) : step_statement(scan)))
            return NULL;
        if (scan->is_shifted)
            shift_times(scan);
    }
    const ScanValue *row = scan->next_row;
    scan->next_row += scan->column_count;
    scan->rows_left--;
    return row;
}

void scan_free(Scan *scan)
{
    if (!scan)
        return;
    page_reader_free(scan->reader);
    g_clear_pointer(&scan->leaves, array_unref);
    progress_free(scan->progress);
    sqlite3_finalize(scan->statement);
    sqlite3_close(scan->connection);
    g_free(scan->row);
    g_free(scan->fields);
    g_free(scan->is_shifted);
    g_free(scan);
}

size_t scan_column_count(const Scan *scan)
{
    return scan->column_count;
}

double scan_share_read(const Scan *scan)
{
    return scan->leaf_count ? (double)scan->leaves_done / (double)scan->leaf_count : 0;
}

gboolean scan_decodes_pages(const Scan *scan)
{
    return scan->reader != NULL;
}

guint scan_part_count(const Scan *scan)
{
    size_t bytes = scan->leaf_count * report_database(scan->report)->pages.page_size;
    size_t parts = MIN(bytes / MIN_BYTES_PER_PART, MAX_PARTS);
    /* Counting the processors takes longer than reading a small table. */
    return parts > 1 ? MIN(parts, g_get_num_processors()) : 1;
}

typedef struct {
    Scan *whole;
    guint part_count;
    ScanWork work;
    void *data;
} ParallelScan;

static void scan_one_part(guint index, void *data)
{
    const ParallelScan *job = data;
    const Scan *whole = job->whole;
    /* The parts keep pace with each other, so one of them can speak for all. */
    Scan part = {.report = whole->report,
                 .table = whole->table,
                 .fields = whole->fields,
                 .is_shifted = whole->is_shifted,
                 .column_count = whole->column_count,
                 .progress = index == 0 ? whole->progress : NULL};
    start_decoding(&part, whole->leaves, whole->leaf_count * index / job->part_count,
                   whole->leaf_count * (index + 1) / job->part_count);
    job->work(&part, index, job->data);
    page_reader_free(part.reader);
}

void scan_in_parallel(Scan *scan, ScanWork work, void *data)
{
    ParallelScan job = {scan, scan_part_count(scan), work, data};
    if (job.part_count == 1)
        work(scan, 0, data);
    else
        run_in_parallel(job.part_count, scan_one_part, &job);
}

typedef struct {
    ScanPick pick;
    Array *picked[MAX_PARTS];
} PickJob;

static void pick_from_part(Scan *part, guint index, void *data)
{
    const PickJob *job = data;
    g_autofree void *element = g_malloc(job->picked[index]->element_size);
    for (const ScanValue *row; (row = scan_next(part));) {
        if (job->pick(part->report, row, element))
            array_append(job->picked[index], element, 1);
    }
}

Array *scan_pick(Scan *scan, size_t element_size, ScanPick pick)
{
    PickJob job = {pick};
    guint count = scan_part_count(scan);
    for (guint i = 0; i < count; i++)
        job.picked[i] = array_new(element_size);
    scan_in_parallel(scan, pick_from_part, &job);
    for (guint i = 1; i < count; i++) {
        array_append(job.picked[0], job.picked[i]->data, job.picked[i]->len);
        array_unref(job.picked[i]);
    }
    return job.picked[0];
}
