#include "report/write/table_writer.h"

#include <math.h>

#include "base/cursor.h"
#include "base/spool.h"
#include "report/descriptor_vfs.h"
#include "report/write/tree_writer.h"

enum {
    SERIAL_NULL = 0,
    SERIAL_REAL = 7,
    SERIAL_ZERO = 8,
    SERIAL_BLOB = 12,
    SERIAL_TEXT = 13,
    /* A short record's header has one byte for each value. */
    MAX_SHORT_TEXT_BYTES = (127 - SERIAL_TEXT) / 2,
    MAX_SHORT_WIDTH = 24,
    USUAL_SHAPE_BYTES = 32,
    /* SQLite refuses a record somewhat longer than this, and says so best itself. */
    MAX_TEXT_BYTES = 1 << 29,
};

typedef enum {
    AFFINITY_NONE,
    AFFINITY_INTEGER,
    AFFINITY_REAL,
    AFFINITY_TEXT,
} Affinity;

typedef struct {
    guint8 plain_types; /* a bit for each ValueType that a short record takes as it is */
    guint8 affinity;
    bool holds_blobs;
} Column;

struct TableWriter {
    TreeWriter tree;
    gint64 highest_rowid; /* also of the rows put aside */
    gboolean has_rows;
    gboolean has_key; /* the first column is then the rowid, and NULL in the record */
    size_t least_width, column_count;
    Column columns[TABLE_MAX_COLUMNS];

    char *name, *sql;
    TakenKeyRule rule;
    GString *record;
    Spool *aside; /* or NULL. A block is the rowid, then the row, as Values and their texts */
};

TableWriter *table_writer_new(PageWriter *pages, guint32 page_size, const char *name,
                              TakenKeyRule rule)
{
    TableWriter *table = g_new0(TableWriter, 1);
    tree_writer_init(&table->tree, pages, page_size);
    table->least_width = 1;
    table->name = g_strdup(name);
    table->rule = rule;
    table->record = g_string_new(NULL);
    return table;
}

void table_writer_free(TableWriter *table)
{
    tree_writer_deinit(&table->tree);
    g_free(table->name);
    g_free(table->sql);
    g_string_free(table->record, TRUE);
    spool_free(table->aside);
    g_free(table);
}

const char *table_writer_name(const TableWriter *table)
{
    return table->name;
}

void table_writer_add_column(TableWriter *table, const char *type, gboolean holds_blobs)
{
    gboolean is_key = strstr(type, "PRIMARY KEY") != NULL;
    gboolean allows_null = is_key || !strstr(type, "NOT NULL");
    g_assert(table->column_count < TABLE_MAX_COLUMNS && !(is_key && table->column_count));
    Affinity affinity = strstr(type, "INT")    ? AFFINITY_INTEGER
                        : strstr(type, "TEXT") ? AFFINITY_TEXT
                        : strstr(type, "REAL") ? AFFINITY_REAL
                                               : AFFINITY_NONE;
    gboolean takes_text = !holds_blobs && (affinity == AFFINITY_TEXT || affinity == AFFINITY_NONE);
    table->columns[table->column_count++] = (Column){
        allows_null << VALUE_NULL | (affinity != AFFINITY_TEXT) << VALUE_INT |
            takes_text << VALUE_TEXT,
        affinity,
        holds_blobs,
    };
    table->has_key |= is_key;
    table->least_width = allows_null ? table->least_width : table->column_count;
}

void table_writer_define(TableWriter *table, const char *sql)
{
    g_free(table->sql);
    table->sql = g_strdup(sql);
}

G_ALWAYS_INLINE static inline guint8 *put_sized(guint8 *out, gint64 value, int size)
{
    guint64 bytes = GUINT64_TO_BE((guint64)value << (64 - 8 * size));
    memcpy(out, &bytes, sizeof bytes);
    return out + size;
}

/* May store eight bytes. A column's size seldom changes, so branches are quicker than a table. */
G_ALWAYS_INLINE static inline guint8 *put_integer(guint8 *out, gint64 value, guint8 *serial_type)
{
    guint64 magnitude = value ^ value >> 63;
    if (magnitude >> 31) {
        *serial_type = magnitude >> 47 ? 6 : 5;
        return magnitude >> 47 ? put_sized(out, value, 8) : put_sized(out, value, 6);
    }
    if (magnitude >> 15) {
        *serial_type = magnitude >> 23 ? 4 : 3;
        return magnitude >> 23 ? put_sized(out, value, 4) : put_sized(out, value, 3);
    }
    if ((guint64)value <= 1) {
        *serial_type = SERIAL_ZERO + value;
        return out;
    }
    *serial_type = magnitude >> 7 ? 2 : 1;
    return magnitude >> 7 ? put_sized(out, value, 2) : put_sized(out, value, 1);
}

/* NULLs at a record's end may be left off, as in rows that are older than their columns. */
static inline size_t width_of(const TableWriter *table, const Value *row, size_t count)
{
    while (count > table->least_width && row[count - 1].type == VALUE_NULL)
        count--;
    return count;
}

/* Nearly every event makes a short record. Returns its size, or 0 for any other row. */
G_ALWAYS_INLINE static inline size_t encode_short(const TableWriter *table, const Value *row,
                                                  size_t width, guint8 *record)
{
    G_STATIC_ASSERT(MAX_SHORT_RECORD_BYTES + 8 * MAX_SHORT_WIDTH <= SHORT_RECORD_ROOM);
    if (G_UNLIKELY(width < table->least_width || width > MAX_SHORT_WIDTH))
        return 0;
    guint8 *types = record + 1, *out = types + width;
    record[0] = width + 1;
    types[0] = SERIAL_NULL;
    for (size_t i = table->has_key; i < width; i++) {
        const Value *value = &row[i];
        ValueType type = value->type;
        if (G_UNLIKELY(!(table->columns[i].plain_types >> type & 1)))
            return 0;
        if (type == VALUE_INT) {
            out = put_integer(out, value->integer, &types[i]);
        } else if (type == VALUE_NULL) {
            types[i] = SERIAL_NULL;
        } else {
            size_t length = value->length;
            if (length > MAX_SHORT_TEXT_BYTES || out + length > record + MAX_SHORT_RECORD_BYTES)
                return 0;
            types[i] = SERIAL_TEXT + 2 * length;
            out = length ? mempcpy(out, value->text, length) : out;
        }
    }
    return out > record + MAX_SHORT_RECORD_BYTES ? 0 : out - record;
}

static gboolean may_be_number(Value text)
{
    return text.length && !g_ascii_isalpha(*text.text) && !strchr("{[/<", *text.text);
}

/* Makes `value` what its column would store. FALSE if that is for SQLite to say. */
static gboolean apply_affinity(const Column *column, Value *value)
{
    gboolean is_numeric = column->affinity == AFFINITY_INTEGER || column->affinity == AFFINITY_REAL;
    if (value->type == VALUE_TEXT)
        return column->holds_blobs || !is_numeric || !may_be_number(*value);
    if (value->type == VALUE_REAL && isnan(value->real))
        *value = (Value){0};
    if (value->type != VALUE_REAL)
        return column->plain_types >> value->type & 1;
    /* A whole number is smaller as an integer, and a REAL column gives it back as a real. */
    if (is_numeric && fabs(value->real) < 0x1p63 && value->real == trunc(value->real))
        *value = value_int((gint64)value->real);
    return column->affinity != AFFINITY_TEXT;
}

static guint8 *put_value(guint8 *out, Value value, gboolean is_blob, guint8 **types)
{
    if (value.type == VALUE_INT)
        return put_integer(out, value.integer, (*types)++);
    if (value.type == VALUE_TEXT) {
        *types = put_sql_varint(*types, (is_blob ? SERIAL_BLOB : SERIAL_TEXT) + 2UL * value.length);
        return value.length ? mempcpy(out, value.text, value.length) : out;
    }
    *(*types)++ = value.type == VALUE_REAL ? SERIAL_REAL : SERIAL_NULL;
    guint64 bits = GUINT64_TO_BE(value.integer);
    return value.type == VALUE_REAL ? mempcpy(out, &bits, sizeof bits) : out;
}

/* FALSE if the row is for SQLite. */
G_NO_INLINE static gboolean add_any(TableWriter *table, gint64 rowid, const Value *row,
                                    size_t width)
{
    size_t text_bytes = 0;
    for (size_t i = 0; i < width; i++)
        text_bytes += row[i].type == VALUE_TEXT ? row[i].length : 0;
    if (text_bytes > MAX_TEXT_BYTES)
        return FALSE;
    /* The values go after room for the longest header, which is then put right before them. */
    guint8 types[TABLE_MAX_COLUMNS * MAX_SQL_VARINT_BYTES], *types_end = types;
    size_t header_room = (width + 1) * MAX_SQL_VARINT_BYTES;
    g_string_set_size(table->record, header_room + width * sizeof(gint64) + text_bytes);
    guint8 *values = (guint8 *)table->record->str + header_room, *out = values;
    for (size_t i = 0; i < width; i++) {
        Value value = i || !table->has_key ? row[i] : (Value){0};
        if (!apply_affinity(&table->columns[i], &value))
            return FALSE;
        out = put_value(out, value, table->columns[i].holds_blobs, &types_end);
    }
    size_t type_bytes = types_end - types;
    size_t header_bytes = type_bytes + sql_varint_size(type_bytes + 1);
    guint8 *record = values - header_bytes;
    memcpy(put_sql_varint(record, header_bytes), types, type_bytes);
    tree_writer_add(&table->tree, rowid, record, out - record);
    return TRUE;
}

static void append_value(GString *block, Value value)
{
    g_string_append_len(block, (const char *)&value, sizeof value);
    if (value.type == VALUE_TEXT && value.length)
        g_string_append_len(block, value.text, value.length);
}

G_NO_INLINE static void put_aside(TableWriter *table, Value rowid, const Value *row, size_t count)
{
    GString *block = g_string_truncate(table->record, 0);
    append_value(block, rowid);
    for (size_t i = table->has_key; i < count; i++)
        append_value(block, row[i]);
    table->aside = table->aside ?: spool_new();
    spool_append_block(table->aside, block->str, block->len);
    table->has_rows = TRUE;
}

void table_writer_add(TableWriter *table, const Value *row, size_t count)
{
    if (G_UNLIKELY(!count)) {
        static const Value null;
        row = &null;
        count = 1;
    }
    Value key = table->has_key ? row[0] : (Value){0};
    if (key.type == VALUE_NULL && table->highest_rowid < G_MAXINT64)
        key = value_int(table->highest_rowid + 1);
    gint64 rowid = key.integer;
    if (G_UNLIKELY(key.type != VALUE_INT || (rowid <= table->highest_rowid && table->has_rows))) {
        put_aside(table, key, row, count);
        return;
    }
    table->highest_rowid = rowid;
    table->has_rows = TRUE;

    size_t width = width_of(table, row, count);
    guint8 *record = tree_writer_begin_short(&table->tree, rowid);
    size_t size = encode_short(table, row, width, record);
    if (G_LIKELY(size))
        tree_writer_end_short(&table->tree, rowid, record, size);
    else if (width < table->least_width || !add_any(table, rowid, row, width))
        put_aside(table, key, row, count);
}

gboolean table_writer_shape_span(TableWriter *table, const Value *row, size_t count, SpanShape *ret)
{
    G_STATIC_ASSERT(sizeof *ret + 2 * sizeof(gint64) <= MAX_SHORT_RECORD_BYTES + 1);
    size_t width = width_of(table, row, count);
    if (table->has_key || width < 2 || width >= sizeof ret->header || row[0].type != VALUE_INT ||
        row[1].type != VALUE_INT)
        return FALSE;
    guint8 record[SHORT_RECORD_ROOM], unused[16], type;
    size_t size = encode_short(table, row, width, record);
    guint8 *after_times =
        put_integer(put_integer(unused, row[0].integer, &type), row[1].integer, &type);
    size_t skipped = 1 + width + (after_times - unused);
    if (!size || size - skipped > sizeof ret->values)
        return FALSE;
    *ret = (SpanShape){.value_bytes = size - skipped};
    memcpy(ret->header, record, 1 + width);
    memcpy(ret->values, record + skipped, ret->value_bytes);
    return TRUE;
}

void table_writer_add_span(TableWriter *table, const SpanShape *shape, gint64 start, gint64 end)
{
    gint64 rowid = ++table->highest_rowid;
    table->has_rows = TRUE;
    size_t header_bytes = shape->header[0], value_bytes = shape->value_bytes;
    guint8 *record = tree_writer_begin_short(&table->tree, rowid);
    /* Copies of a fixed size are the quickest, and what they bring too much is overwritten. */
    memcpy(record, shape->header, sizeof shape->header);
    guint8 *out =
        put_integer(put_integer(record + header_bytes, start, record + 1), end, record + 2);
    memcpy(out, shape->values, USUAL_SHAPE_BYTES);
    if (value_bytes > USUAL_SHAPE_BYTES)
        memcpy(out, shape->values, sizeof shape->values);
    tree_writer_end_short(&table->tree, rowid, record, out + value_bytes - record);
}

void table_writer_finish(TableWriter *table, TableWriter *schema)
{
    if (!table->has_rows)
        return;
    Value name = value_text(table->name), root = value_int(tree_writer_finish(&table->tree));
    Value entry[] = {value_text("table"), name, name, root, value_text(table->sql)};
    table_writer_add(schema, entry, G_N_ELEMENTS(entry));
}

guint32 table_writer_finish_schema(TableWriter *schema)
{
    return tree_writer_finish(&schema->tree);
}

static gboolean has_column(sqlite3_stmt *all, const char *name)
{
    for (int i = 0; i < sqlite3_column_count(all); i++) {
        if (sqlite3_stricmp(sqlite3_column_name(all, i), name) == 0)
            return TRUE;
    }
    return FALSE;
}

/* The first parameter is the rowid, and the other columns follow. */
static int prepare_insert(const TableWriter *table, sqlite3 *db, sqlite3_stmt **ret)
{
    g_autoptr(sqlite3_stmt) all = NULL;
    char *select = sqlite3_mprintf("SELECT * FROM \"%w\"", table->name);
    int status = sqlite3_prepare_v2(db, select, -1, &all, NULL);
    sqlite3_free(select);
    if (status != SQLITE_OK)
        return status;
    const char *rowid = table->has_key                ? sqlite3_column_name(all, 0)
                        : !has_column(all, "_rowid_") ? "_rowid_"
                        : !has_column(all, "rowid")   ? "rowid"
                                                      : "oid";
    sqlite3_str *sql = sqlite3_str_new(db);
    sqlite3_str_appendf(sql, "INSERT OR %s INTO \"%w\" (\"%w\"",
                        table->rule == TAKEN_KEY_FAILS ? "FAIL" : "IGNORE", table->name, rowid);
    for (int i = table->has_key; i < sqlite3_column_count(all); i++)
        sqlite3_str_appendf(sql, ", \"%w\"", sqlite3_column_name(all, i));
    sqlite3_str_appendall(sql, ") VALUES (?");
    for (int i = table->has_key; i < sqlite3_column_count(all); i++)
        sqlite3_str_appendall(sql, ", ?");
    sqlite3_str_appendall(sql, ")");
    char *text = sqlite3_str_finish(sql);
    status = sqlite3_prepare_v2(db, text, -1, ret, NULL);
    sqlite3_free(text);
    return status;
}

static int bind_next(sqlite3_stmt *insert, int parameter, Cursor *block, gboolean is_blob)
{
    Value value;
    cursor_read(block, &value, sizeof value);
    if (value.type == VALUE_INT)
        return sqlite3_bind_int64(insert, parameter, value.integer);
    if (value.type == VALUE_REAL)
        return sqlite3_bind_double(insert, parameter, value.real);
    if (value.type == VALUE_NULL)
        return SQLITE_OK;
    const char *text = (const char *)cursor_take(block, value.length);
    return is_blob ? sqlite3_bind_blob64(insert, parameter, text, value.length, SQLITE_STATIC)
                   : sqlite3_bind_text64(insert, parameter, text, value.length, SQLITE_STATIC,
                                         SQLITE_UTF8);
}

int table_writer_insert_rest(TableWriter *table, sqlite3 *db)
{
    if (!table->aside)
        return SQLITE_OK;
    g_autoptr(sqlite3_stmt) insert = NULL;
    int status = prepare_insert(table, db, &insert);
    for (guint64 offset = 0;
         status == SQLITE_OK && spool_next_block(table->aside, &offset, table->record);) {
        Cursor block = cursor_over(table->record->str, table->record->len);
        status = bind_next(insert, 1, &block, FALSE);
        for (int i = table->has_key; status == SQLITE_OK && cursor_left(&block); i++)
            status =
                bind_next(insert, i + 2 - table->has_key, &block, table->columns[i].holds_blobs);
        if (status == SQLITE_OK) {
            sqlite3_step(insert);
            status = sqlite3_reset(insert);
        }
        sqlite3_clear_bindings(insert);
    }
    return status;
}
