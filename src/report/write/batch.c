#include "report/write/batch.h"

#include "base/string_append.h"

enum {
    MAX_STATEMENTS = 256,
    VALUES_AHEAD = 96,
    VALUES_PER_CACHE_LINE = 64 / sizeof(Value),
};

void batch_init(Batch *batch, size_t column_count)
{
    g_assert(column_count <= BATCH_MAX_COLUMNS);
    *batch = (Batch){
        .column_count = column_count,
        .values = g_new(Value, BATCH_ROWS * column_count + VALUES_AHEAD),
        .text = g_string_new(NULL),
    };
}

void batch_deinit(Batch *batch)
{
    g_free(batch->values);
    if (batch->text)
        g_string_free(batch->text, TRUE);
}

void batch_add(Batch *batch, const Value *row, size_t count)
{
    Value *values = batch->values + batch->row_count++ * batch->column_count;
    /* After the inserting thread has read a batch, its lines are in that CPU's cache. */
    for (size_t i = 0; i < batch->column_count; i += VALUES_PER_CACHE_LINE)
        __builtin_prefetch(values + VALUES_AHEAD + i, TRUE);
    memcpy(values, row, count * sizeof *values);
    for (size_t i = count; i < batch->column_count; i++)
        values[i].type = VALUE_NULL;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        if (G_UNLIKELY(row[i].type == VALUE_TEXT)) {
            values[i].integer = (gint64)batch->text->len;
            string_append(batch->text, row[i].text, row[i].length);
        }
    }
}

void batch_prefetch(const Batch *batch)
{
    for (size_t i = 0; i < batch->row_count * batch->column_count; i += VALUES_PER_CACHE_LINE)
        __builtin_prefetch(batch->values + i);
}

void batch_clear(Batch *batch)
{
    batch->row_count = 0;
    g_string_truncate(batch->text, 0);
}

static const char *text_of(const Batch *batch, const Value *value)
{
    return batch->text->str + value->integer;
}

static char pattern_of_column(const Batch *batch, size_t column)
{
    const Value *first = &batch->values[column];
    size_t step = batch->column_count, end = batch->row_count * step;
    if (first->type == VALUE_NULL) {
        guint types = VALUE_NULL;
#pragma GCC unroll 4
        for (size_t at = step; at < end; at += step)
            types |= first[at].type;
        return types == VALUE_NULL ? COLUMN_IS_NULL : COLUMN_VARIES;
    }
    if (first->type == VALUE_TEXT) {
        for (size_t at = step; at < end; at += step) {
            if (first[at].type != VALUE_TEXT || first[at].length != first->length ||
                memcmp(text_of(batch, &first[at]), text_of(batch, first), first->length) != 0)
                return COLUMN_VARIES;
        }
        return COLUMN_IS_CONSTANT;
    }
    for (size_t at = step; at < end; at += step) {
        if (first[at].type != first->type || first[at].integer != first->integer)
            return COLUMN_VARIES;
    }
    return COLUMN_IS_CONSTANT;
}

BatchPattern batch_pattern(const Batch *batch)
{
    BatchPattern pattern = {.width = 1};
    for (size_t i = 0; i < batch->column_count; i++) {
        pattern.columns[i] = pattern_of_column(batch, i);
        pattern.width = pattern.columns[i] == COLUMN_IS_NULL ? pattern.width : i + 1;
    }
    return pattern;
}

typedef struct {
    sqlite3_vtab base;
    const Batch **current;
} BatchTable;

typedef struct {
    sqlite3_vtab_cursor base;
    const Batch *batch;
    const Value *row;
    const Value *end;
} BatchCursor;

static int connect_table(sqlite3 *db, void *current, int argc G_GNUC_UNUSED,
                         const char *const *argv G_GNUC_UNUSED, sqlite3_vtab **out,
                         char **message G_GNUC_UNUSED)
{
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x(c0");
    for (int i = 1; i < BATCH_MAX_COLUMNS; i++)
        g_string_append_printf(sql, ",c%d", i);
    g_string_append_c(sql, ')');
    int status = sqlite3_declare_vtab(db, sql->str);
    if (status != SQLITE_OK)
        return status;
    BatchTable *table = g_new0(BatchTable, 1);
    table->current = current;
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int plan_full_scan(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_index_info *plan G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_vtab_cursor **out)
{
    *out = g_malloc0(sizeof(BatchCursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int rewind_cursor(sqlite3_vtab_cursor *base, int plan G_GNUC_UNUSED,
                         const char *plan_text G_GNUC_UNUSED, int argc G_GNUC_UNUSED,
                         sqlite3_value **argv G_GNUC_UNUSED)
{
    BatchCursor *cursor = (BatchCursor *)base;
    cursor->batch = *((BatchTable *)base->pVtab)->current;
    cursor->row = cursor->batch->values;
    cursor->end = cursor->row + cursor->batch->row_count * cursor->batch->column_count;
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    BatchCursor *cursor = (BatchCursor *)base;
    cursor->row += cursor->batch->column_count;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
    const BatchCursor *cursor = (BatchCursor *)base;
    return cursor->row == cursor->end;
}

static int column_value(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const BatchCursor *cursor = (BatchCursor *)base;
    const Value *value = &cursor->row[column];
    if (value->type == VALUE_INT)
        sqlite3_result_int64(result, value->integer);
    else if (value->type == VALUE_TEXT)
        sqlite3_result_text(result, text_of(cursor->batch, value), (int)value->length,
                            SQLITE_STATIC);
    else if (value->type == VALUE_REAL)
        sqlite3_result_double(result, value->real);
    return SQLITE_OK;
}

static int row_number(sqlite3_vtab_cursor *base, sqlite3_int64 *out)
{
    const BatchCursor *cursor = (BatchCursor *)base;
    *out = cursor->row - cursor->batch->values;
    return SQLITE_OK;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

int batch_inserter_init(BatchInserter *inserter, sqlite3 *db)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan_full_scan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = rewind_cursor,
        .xNext = next_row,
        .xEof = at_end,
        .xColumn = column_value,
        .xRowid = row_number,
    };
    *inserter =
        (BatchInserter){db, NULL, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize)};
    return sqlite3_create_module(db, "batch", &module, &inserter->current);
}

void batch_inserter_deinit(BatchInserter *inserter)
{
    g_clear_pointer(&inserter->statements, g_hash_table_unref);
}

static int prepare_insert(sqlite3 *db, const char *table, const char *on_conflict,
                          const BatchPattern *pattern, sqlite3_stmt **ret)
{
    sqlite3_str *sql = sqlite3_str_new(db);
    sqlite3_str_appendf(sql, "INSERT OR %s INTO \"%w\" SELECT ", on_conflict, table);
    for (int i = 0; i < (int)pattern->width; i++) {
        sqlite3_str_appendall(sql, i ? "," : "");
        if (pattern->columns[i] == COLUMN_IS_NULL)
            sqlite3_str_appendall(sql, "NULL");
        else if (pattern->columns[i] == COLUMN_IS_CONSTANT)
            sqlite3_str_appendf(sql, "?%d", i + 1);
        else
            sqlite3_str_appendf(
                sql, pattern->columns[i] == COLUMN_IS_BLOB ? "CAST(c%d AS BLOB)" : "c%d", i);
    }
    sqlite3_str_appendall(sql, " FROM batch");
    char *text = sqlite3_str_finish(sql);
    int status = sqlite3_prepare_v2(db, text, -1, ret, NULL);
    sqlite3_free(text);
    return status;
}

static char *statement_key(const char *table, const BatchPattern *pattern)
{
    return g_strdup_printf("%.*s %s", (int)pattern->width, pattern->columns, table);
}

/* Past a limit, new patterns share a table's general statement, since preparing one is slow. */
static int find_insert(BatchInserter *inserter, const char *table, const char *on_conflict,
                       BatchPattern *pattern, sqlite3_stmt **ret)
{
    g_autofree char *key = statement_key(table, pattern);
    *ret = g_hash_table_lookup(inserter->statements, key);
    if (!*ret && g_hash_table_size(inserter->statements) >= MAX_STATEMENTS) {
        for (char *column = pattern->columns; column < pattern->columns + pattern->width; column++)
            *column = *column == COLUMN_IS_BLOB ? COLUMN_IS_BLOB : COLUMN_VARIES;
        g_free(key);
        key = statement_key(table, pattern);
        *ret = g_hash_table_lookup(inserter->statements, key);
    }
    if (*ret)
        return SQLITE_OK;
    int status = prepare_insert(inserter->db, table, on_conflict, pattern, ret);
    if (status == SQLITE_OK)
        g_hash_table_insert(inserter->statements, g_steal_pointer(&key), *ret);
    return status;
}

static int bind_constant(sqlite3_stmt *insert, const Batch *batch, int column)
{
    const Value *value = &batch->values[column];
    if (value->type == VALUE_TEXT)
        return sqlite3_bind_text(insert, column + 1, text_of(batch, value), (int)value->length,
                                 SQLITE_STATIC);
    return value->type == VALUE_INT ? sqlite3_bind_int64(insert, column + 1, value->integer)
                                    : sqlite3_bind_double(insert, column + 1, value->real);
}

int batch_insert(BatchInserter *inserter, const char *table, const char *on_conflict,
                 const Batch *batch, BatchPattern *pattern)
{
    sqlite3_stmt *insert;
    int status = find_insert(inserter, table, on_conflict, pattern, &insert);
    for (int i = 0; status == SQLITE_OK && i < (int)pattern->width; i++) {
        if (pattern->columns[i] == COLUMN_IS_CONSTANT)
            status = bind_constant(insert, batch, i);
    }
    if (status != SQLITE_OK)
        return status;
    inserter->current = batch;
    sqlite3_step(insert);
    status = sqlite3_reset(insert);
    sqlite3_clear_bindings(insert);
    return status;
}
