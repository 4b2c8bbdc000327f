#include "report/write/writer.h"

#include "base/error.h"
#include "report/descriptor_vfs.h"
#include "report/enums.h"
#include "report/write/batch.h"

enum {
    QUEUED_BATCHES = 32,
    MAX_DECLARED_COLUMNS = 32,
};

typedef struct {
    TableId table;
    Batch batch;
} Job;

typedef struct {
    Batch batch;
    size_t width; /* how many of its columns the table has so far */
} TableWriter;

struct ReportWriter {
    sqlite3 *db;
    GError *failure;
    BatchInserter inserter;
    GHashTable *string_ids;
    GThreadPool *thread; /* or NULL */
    GAsyncQueue *spare_jobs;
    TableWriter tables[TABLE_COUNT];
};

void report_writer_fail(ReportWriter *writer, const char *cause)
{
    if (!writer->failure)
        g_atomic_pointer_set(&writer->failure, g_error_new(WEFT_ERROR, WEFT_ERROR_FAILED,
                                                           "cannot write the report: %s", cause));
}

static void check(ReportWriter *writer, int status)
{
    if (status != SQLITE_OK)
        report_writer_fail(writer, connection_failure(writer->db));
}

void report_writer_execute(ReportWriter *writer, const char *sql)
{
    if (!writer->failure)
        check(writer, sqlite3_exec(writer->db, sql, NULL, NULL, NULL));
}

void report_writer_insert(ReportWriter *writer, const char *table, const Batch *batch,
                          BatchPattern *pattern)
{
    if (!writer->failure)
        check(writer, batch_insert(&writer->inserter, table, "IGNORE", batch, pattern));
}

gboolean report_writer_failed(const ReportWriter *writer)
{
    return g_atomic_pointer_get((GError **)&writer->failure) != NULL;
}

ReportWriter *report_writer_new(const char *path, GError **error)
{
    g_autoptr(ReportWriter) writer = g_new0(ReportWriter, 1);
    writer->string_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->db = connect_for_writing(path, error);
    if (!writer->db)
        return NULL;
    check(writer, batch_inserter_init(&writer->inserter, writer->db));
    /* Rows are only appended, so a cache that fits the processor's own is enough. */
    report_writer_execute(writer, "PRAGMA page_size = 8192; PRAGMA cache_size = 64; BEGIN");
    if (writer->failure) {
        g_propagate_error(error, g_steal_pointer(&writer->failure));
        return NULL;
    }
    return g_steal_pointer(&writer);
}

void report_writer_free(ReportWriter *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        batch_deinit(&writer->tables[i].batch);
    batch_inserter_deinit(&writer->inserter);
    sqlite3_close(writer->db);
    g_hash_table_unref(writer->string_ids);
    g_clear_error(&writer->failure);
    g_free(writer);
}

/*
 * A column costs time and a byte in every row even when it is NULL, unless it was added after the
 * row. So optional columns at a table's end are left off until they are used, or the report is
 * done.
 */
static void widen(ReportWriter *writer, TableId id, size_t width)
{
    const SchemaTable *schema = &schema_tables[id];
    TableWriter *table = &writer->tables[id];
    for (size_t i = width; i < schema->column_count; i++) {
        SchemaType type = schema->columns[i].type;
        if (type == SCHEMA_KEY || type == SCHEMA_INT || type == SCHEMA_TEXT)
            width = i + 1;
    }
    if (!table->width) {
        g_autofree char *sql = schema_create_narrow_table_sql(id, width);
        report_writer_execute(writer, sql);
        table->width = width;
    }
    for (; table->width < width; table->width++) {
        const SchemaColumn *column = &schema->columns[table->width];
        g_autofree char *sql = g_strdup_printf("ALTER TABLE %s ADD COLUMN %s %s", schema->name,
                                               column->name, schema_type_sql(column->type));
        report_writer_execute(writer, sql);
    }
}

static void insert(ReportWriter *writer, TableId id, Batch *batch)
{
    BatchPattern pattern = batch_pattern(batch);
    gboolean more_may_follow = batch_is_full(batch);
    widen(writer, id, more_may_follow ? pattern.width : batch->column_count);
    pattern.width = writer->tables[id].width;
    /* FAIL spares SQLite the bookkeeping to undo half a statement. */
    if (!writer->failure)
        check(writer,
              batch_insert(&writer->inserter, schema_tables[id].name, "FAIL", batch, &pattern));
    batch_clear(batch);
}

static void run_job(void *data, void *owner)
{
    Job *job = data;
    ReportWriter *writer = owner;
    batch_prefetch(&job->batch);
    insert(writer, job->table, &job->batch);
    g_async_queue_push(writer->spare_jobs, job);
}

static void job_free(void *job)
{
    batch_deinit(&((Job *)job)->batch);
    g_free(job);
}

void report_writer_start_thread(ReportWriter *writer)
{
    writer->spare_jobs = g_async_queue_new_full(job_free);
    for (int i = 0; i < QUEUED_BATCHES; i++) {
        Job *job = g_new(Job, 1);
        batch_init(&job->batch, MAX_DECLARED_COLUMNS);
        g_async_queue_push(writer->spare_jobs, job);
    }
    writer->thread = g_thread_pool_new(run_job, writer, 1, TRUE, NULL);
}

void report_writer_stop_thread(ReportWriter *writer)
{
    g_thread_pool_free(g_steal_pointer(&writer->thread), FALSE, TRUE);
    g_async_queue_unref(writer->spare_jobs);
}

static void flush(ReportWriter *writer, TableId id)
{
    Batch *batch = &writer->tables[id].batch;
    if (!batch->row_count)
        return;
    if (!writer->thread) {
        insert(writer, id, batch);
        return;
    }
    /* Batches are swapped with the thread's, so each has room for the widest table. */
    Job *job = g_async_queue_pop(writer->spare_jobs);
    Batch empty = job->batch;
    empty.column_count = batch->column_count;
    *job = (Job){id, *batch};
    *batch = empty;
    g_thread_pool_push(writer->thread, job, NULL);
}

void report_writer_add(ReportWriter *writer, TableId id, const void *row)
{
    Batch *batch = &writer->tables[id].batch;
    if (G_UNLIKELY(!batch->values)) {
        g_assert(schema_tables[id].column_count <= MAX_DECLARED_COLUMNS);
        batch_init(batch, MAX_DECLARED_COLUMNS);
        batch->column_count = schema_tables[id].column_count;
    }
    batch_add(batch, row, batch->column_count);
    if (batch_is_full(batch))
        flush(writer, id);
}

gint64 report_writer_string(ReportWriter *writer, const char *text)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->string_ids, text));
    if (!id) {
        id = g_hash_table_size(writer->string_ids) + 1;
        g_hash_table_insert(writer->string_ids, g_strdup(text), GUINT_TO_POINTER(id));
        REPORT_ADD(writer, StringIds, .id = value_int(id), .value = value_text(text));
    }
    return id;
}

static void write_enum_table(ReportWriter *writer, const EnumTable *table)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql,
                    "CREATE TABLE IF NOT EXISTS %s (id INTEGER NOT NULL PRIMARY KEY, name TEXT, "
                    "label TEXT); INSERT OR REPLACE INTO %s (id, name, label) VALUES",
                    table->name, table->name);
    for (size_t i = 0; i < table->value_count; i++) {
        const EnumValue *value = &table->values[i];
        g_string_append_printf(sql, "%s(%" G_GINT64_FORMAT ",'%s','%s')", i ? "," : "", value->id,
                               value->name, value->label);
    }
    report_writer_execute(writer, sql->str);
}

gboolean report_writer_finish(ReportWriter *writer, GError **error)
{
    static const char *const about[][2] = {
        {"EXPORT_PRODUCT_NAME", "weft"},
        {"EXPORT_PRODUCT_VERSION", WEFT_VERSION},
        {"WEFT_FORMAT_VERSION", G_STRINGIFY(WEFT_FORMAT_VERSION)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(about); i++)
        REPORT_ADD(writer, META_DATA_EXPORT, value_text(about[i][0]), value_text(about[i][1]));
    /* Readers know a report by StringIds, so it is never left out. */
    report_writer_string(writer, "");
    for (TableId id = 0; id < TABLE_COUNT; id++) {
        flush(writer, id);
        if (writer->tables[id].width)
            widen(writer, id, schema_tables[id].column_count);
    }
    for (const EnumTable *table = enum_tables; table->name; table++)
        write_enum_table(writer, table);
    report_writer_execute(writer, "COMMIT");
    if (writer->failure)
        g_propagate_error(error, g_error_copy(writer->failure));
    return !writer->failure;
}
