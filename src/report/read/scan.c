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

/* An index that the parts of a scan are filling in. */
typedef struct {
    char *key;
    Array *zones;
    gint zones_left;
} NewIndex;

struct Scan {
    const ScanValue *next_row; /* of those decoded so far */
    size_t rows_left;
    size_t column_count;

    Report *report;
    const char *table;
    PageField *fields;
    gboolean has_ended, is_part;
    gboolean *is_shifted; /* for each column; NULL unless the report has a time origin */

    /* The page decoder's path. */
    Array *leaves;
    PageReader *reader;
    size_t zone_length;     /* in leaves */
    Array *chosen;          /* the numbers of the zones to read */
    guint first, next, end; /* this scan's or part's positions in `chosen` */
    size_t leaves_left;     /* in the zone before `next` */
    Progress *progress;

    ScanTimes times;
    const TimeIndex *index;
    NewIndex *new_index;
    gint64 least_length;

    /* SQLite's path. */
    sqlite3 *connection;
    sqlite3_stmt *statement;
    ScanValue *row;
    gint64 rows_done;
    gint64 steps_left;
};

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

static void start_decoding(Scan *scan)
{
    size_t leaf_count = MIN((scan->end - scan->first) * scan->zone_length, scan->leaves->len);
    scan->reader =
        page_reader_new(&report_database(scan->report)->pages, (const guint32 *)scan->leaves->data,
                        leaf_count, scan->fields, scan->column_count);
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

static const TimeBounds *bounds_of_zone(const Scan *scan, guint32 zone)
{
    return &array_index(scan->index->zones, TimeBounds, zone);
}

static gboolean enter_next_zone(Scan *scan)
{
    while (scan->next < scan->end) {
        guint32 zone = array_index(scan->chosen, guint32, scan->next++);
        if (scan->index && bounds_of_zone(scan, zone)->longest < scan->least_length)
            continue;
        size_t first = zone * scan->zone_length;
        scan->leaves_left = MIN(scan->zone_length, scan->leaves->len - first);
        page_reader_seek(scan->reader, &array_index(scan->leaves, guint32, first),
                         scan->leaves_left);
        progress_update(scan->progress, scan->next - scan->first, scan->end - scan->first);
        return TRUE;
    }
    return FALSE;
}

static void measure_page(const Scan *scan)
{
    NewIndex *index = scan->new_index;
    bounds_add(&array_index(index->zones, TimeBounds, scan->next - 1),
               scan->times.measure(scan->next_row, scan->rows_left, scan->times.data));
    if (!scan->leaves_left && g_atomic_int_dec_and_test(&index->zones_left))
        time_index_add(scan->report, index->key, scan->leaves, index->zones);
}

static gboolean decode_next_page(Scan *scan)
{
    PageFault fault = {0};
    if (!scan->leaves_left && !enter_next_zone(scan))
        return end_with_fault(scan, fault);
    scan->leaves_left--;
    scan->next_row = page_reader_next(scan->reader, &scan->rows_left, &fault);
    return scan->next_row || end_with_fault(scan, fault);
}

/* Without an index, that is all of them. */
static void choose_zones(Scan *scan)
{
    guint count = (scan->leaves->len + scan->zone_length - 1) / scan->zone_length;
    array_set_size(scan->chosen, 0);
    for (guint32 zone = 0; zone < count; zone++) {
        const TimeBounds *bounds = scan->index ? bounds_of_zone(scan, zone) : NULL;
        if (!bounds || (bounds->count && bounds->longest >= scan->least_length &&
                        scan->times.is_wanted(bounds->start, bounds->end, scan->times.data)))
            array_add(scan->chosen, zone);
    }
    scan->end = scan->chosen->len;
}

static NewIndex *new_index_new(const char *key, guint zone_count)
{
    NewIndex *index = g_new(NewIndex, 1);
    *index = (NewIndex){g_strdup(key), array_new(sizeof(TimeBounds)), (gint)zone_count};
    for (guint i = 0; i < zone_count; i++)
        array_append(index->zones, &NO_BOUNDS, 1);
    return index;
}

static void new_index_free(NewIndex *index)
{
    g_free(index->key);
    array_unref(index->zones);
    g_free(index);
}

static char *printable_name(const char *table)
{
    return g_strcanon(g_strdup(table), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
}

static char *index_key(const Scan *scan, guint32 root_page)
{
    g_autofree char *name = printable_name(scan->table);
    return g_strdup_printf("index of %s at page %u, %s", name, root_page, scan->times.name);
}

static Scan *open_scan(Report *report, const char *table, const char *columns, ScanTimes times)
{
    const TableShape *shape = report_table_shape(report, table);
    const Database *database = report_database(report);
    gboolean is_decodable = shape && shape->root_page && database->is_decodable;
    Scan *scan = is_decodable ? scan_prepare(report, table, shape, columns)
                              : scan_new_through_sqlite(report, table, columns);
    scan->times = times;
    if (!is_decodable)
        return scan;

    g_autofree char *key = times.name ? index_key(scan, shape->root_page) : NULL;
    scan->index = key ? time_index_find(report, key) : NULL;
    PageFault fault = {0};
    scan->leaves = scan->index ? array_ref(scan->index->leaves)
                               : report_leaves(report, shape->root_page, &fault);
    scan->zone_length = leaves_per_zone(&database->pages, scan->leaves->len);
    scan->chosen = array_new(sizeof(guint32));
    choose_zones(scan);
    if (key && !scan->index)
        scan->new_index = new_index_new(key, scan->end);
    start_decoding(scan);
    if (fault.what)
        end_with_fault(scan, fault);
    if (progress_follows_command() && scan->end > 1) {
        g_autofree char *name = printable_name(table);
        g_autofree char *label = g_strconcat("Reading ", name, NULL);
        scan->progress = progress_new(label);
    }
    return scan;
}

Scan *scan_new_raw(Report *report, const char *table, const char *columns)
{
    return open_scan(report, table, columns, (ScanTimes){0});
}

Scan *scan_new_timed(Report *report, const char *table, const char *columns, ScanTimes times)
{
    Scan *scan = report_leaves_out(report, table) ? scan_prepare(report, table, NULL, columns)
                                                  : open_scan(report, table, columns, times);
    scan->times = times;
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

Scan *scan_new(Report *report, const char *table, const char *columns)
{
    return scan_new_timed(report, table, columns, (ScanTimes){0});
}

void scan_skip_shorter(Scan *scan, gint64 length)
{
    scan->least_length = length;
    /* Choosing again keeps the parts even. A part shares its choice, so it skips as it goes. */
    if (scan->index && !scan->is_part && !scan->next)
        choose_zones(scan);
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

static void drop_unwanted_rows(Scan *scan)
{
    ScanValue *rows = (ScanValue *)scan->next_row;
    size_t kept = 0, width = scan->column_count;
    for (size_t i = 0; i < scan->rows_left; i++) {
        const ScanValue *row = &rows[i * width];
        if (scan->times.is_wanted(row->integer, row->integer, scan->times.data))
            memmove(&rows[kept++ * width], row, width * sizeof *row);
    }
    scan->rows_left = kept;
}

G_GNUC_NO_INLINE static gboolean read_more_rows(Scan *scan)
{
    while (!scan->rows_left) {
        if (scan->has_ended || !(scan->reader ? decode_next_page(scan) : step_statement(scan)))
            return FALSE;
        if (scan->is_shifted)
            shift_times(scan);
        if (scan->new_index)
            measure_page(scan);
        if (scan->times.drops_rows)
            drop_unwanted_rows(scan);
    }
    return TRUE;
}

const ScanValue *scan_next_rows(Scan *scan, size_t *count)
{
    const ScanValue *rows = read_more_rows(scan) ? scan->next_row : NULL;
    *count = scan->rows_left;
    scan->rows_left = 0;
    return rows;
}

const ScanValue *scan_next(Scan *scan)
{
    if (G_UNLIKELY(!scan->rows_left) && !read_more_rows(scan))
        return NULL;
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
    g_clear_pointer(&scan->chosen, array_unref);
    g_clear_pointer(&scan->new_index, new_index_free);
    if (scan->times.free)
        scan->times.free(scan->times.data);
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
    if (scan->next == scan->first)
        return 0;
    double left_in_zone = (double)scan->leaves_left / (double)scan->zone_length;
    return (scan->next - scan->first - left_in_zone) / (scan->end - scan->first);
}

gboolean scan_decodes_pages(const Scan *scan)
{
    return scan->reader != NULL;
}

guint scan_part_count(const Scan *scan)
{
    size_t bytes = scan->end * scan->zone_length * report_database(scan->report)->pages.page_size;
    size_t parts = MIN(MIN(bytes / MIN_BYTES_PER_PART, scan->end), MAX_PARTS);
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
    Scan part = *whole;
    part.is_part = TRUE;
    part.first = part.next = (guint64)whole->end * index / job->part_count;
    part.end = (guint64)whole->end * (index + 1) / job->part_count;
    /* The parts keep pace with each other, so one of them can speak for all. */
    part.progress = index == 0 ? whole->progress : NULL;
    start_decoding(&part);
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

static void measure_part(Scan *part, guint index, void *data)
{
    TimeBounds bounds = NO_BOUNDS;
    size_t count;
    for (const ScanValue *rows; (rows = scan_next_rows(part, &count));)
        bounds_add(&bounds, part->times.measure(rows, count, part->times.data));
    ((TimeBounds *)data)[index] = bounds;
}

TimeBounds scan_bounds(Scan *scan)
{
    if (scan->index)
        return scan->index->whole;
    TimeBounds parts[MAX_PARTS], whole = NO_BOUNDS;
    guint count = scan_part_count(scan);
    scan_in_parallel(scan, measure_part, parts);
    for (guint i = 0; i < count; i++)
        bounds_add(&whole, parts[i]);
    return whole;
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
    PickJob job = {pick, {array_new(element_size)}};
    guint count = scan_part_count(scan);
    for (guint i = 1; i < count; i++)
        job.picked[i] = array_new(element_size);
    scan_in_parallel(scan, pick_from_part, &job);
    for (guint i = 1; i < count; i++) {
        array_append(job.picked[0], job.picked[i]->data, job.picked[i]->len);
        array_unref(job.picked[i]);
    }
    return job.picked[0];
}
