/* Rows that a source made itself, for any table. */
#include <math.h>

#include "base/containers/key_set.h"
#include "record/build/build.h"
#include "record/build/taken_keys.h"
#include "record/journal/row_code.h"

enum {
    MAX_LAYOUTS = 1024,
    UNKNOWN_COLUMN = ROW_MAX_COLUMNS, /* a spare place in a row */
};

typedef struct {
    gboolean is_known;
    TableId table;
    guint8 columns[ROW_MAX_COLUMNS]; /* their places in today's table */
} Layout;

typedef struct {
    Array *layouts;
    Array *string_ids;           /* by the String's id - 1 */
    TakenKeys keys[TABLE_COUNT]; /* one failed insert would cost the whole report */
} RowsState;

/* A row while its record is read. */
typedef struct {
    guint64 numbers[ROW_MAX_COLUMNS];
    Value values[ROW_MAX_COLUMNS + 1];
    GPtrArray *texts;
} Row;

static void *create(Build *build G_GNUC_UNUSED)
{
    RowsState *state = g_new0(RowsState, 1);
    state->layouts = array_new(sizeof(Layout));
    state->string_ids = array_new(sizeof(gint64));
    return state;
}

static void destroy(void *data)
{
    RowsState *state = data;
    array_unref(state->layouts);
    array_unref(state->string_ids);
    for (TableId id = 0; id < TABLE_COUNT; id++)
        taken_keys_clear(&state->keys[id]);
    g_free(state);
}

/* Other parts number the rows of these, or make views under their names. */
static gboolean belongs_to_another_part(const char *table)
{
    static const char *const tables[] = {
        "StringIds",   "COMPOSITE_EVENTS",  "WEFT_SAMPLES", "WEFT_MODULES",
        "WEFT_FRAMES", "WEFT_STACK_FRAMES", "WEFT_STACKS",  NULL};
    return g_strv_contains(tables, table) || g_str_has_suffix(table, "_CALLCHAINS");
}

static guint8 column_called(const SchemaTable *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (g_str_equal(table->columns[i].name, name))
            return i;
    }
    return UNKNOWN_COLUMN;
}

static void add_layout(RowsState *state, guint64 id, Cursor names)
{
    const char *name = cursor_string(&names);
    TableId table = 0;
    while (table < TABLE_COUNT && !g_str_equal(schema_tables[table].name, name))
        table++;
    if (id >= MAX_LAYOUTS || table == TABLE_COUNT || belongs_to_another_part(name))
        return;
    Layout *layout = array_slot(state->layouts, id);
    *layout = (Layout){TRUE, table};
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++)
        layout->columns[i] = column_called(&schema_tables[table], cursor_string(&names));
}

static Value value_of(const RowsState *state, Build *build, RowType type, guint64 number,
                      gint64 stack)
{
    double real;
    switch (type) {
    case ROW_INT:
        return value_int((gint64)number);
    case ROW_TIME:
        return value_int(build_time(build, (gint64)number));
    case ROW_STRING:
        return number - 1 < state->string_ids->len
                   ? value_int(array_index(state->string_ids, gint64, number - 1))
                   : (Value){0};
    case ROW_STACK:
        return value_int_if(stack != 0, stack);
    case ROW_REAL:
        memcpy(&real, &number, sizeof real);
        return isnan(real) ? (Value){0} : value_real(real);
    default:
        return (Value){0};
    }
}

static Value if_missing(SchemaType type)
{
    return type == SCHEMA_INT ? value_int(0) : value_text(type == SCHEMA_TEXT ? "" : NULL);
}

/* SQLite gives a row without a key the one after the highest. */
static gboolean take_key(TakenKeys *keys, Value key)
{
    if (key.type == VALUE_NULL)
        return taken_keys_add(keys, taken_keys_highest(keys) + 1);
    return key.type == VALUE_INT && key.integer <= G_MAXINT64 / 2 &&
           taken_keys_add(keys, key.integer);
}

static void take_row(const RowsState *state, Build *build, const Layout *layout,
                     JournalRecord *record, Row *row)
{
    Cursor *in = &record->tail;
    for (guint64 changed = take_varint(in); changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed), column = layout->columns[i];
        RowType type = cursor_u8(in);
        Value value;
        if (type == ROW_TEXT) {
            char *text = build_text(cursor_split(in, take_varint(in)));
            g_ptr_array_add(row->texts, text);
            row->numbers[i] = 0;
            value = value_text(text);
        } else {
            row->numbers[i] += take_signed(in);
            value = value_of(state, build, type, row->numbers[i], record->Rows.stack);
        }
        if (value.type == VALUE_NULL && column != UNKNOWN_COLUMN)
            value = if_missing(schema_tables[layout->table].columns[column].type);
        row->values[column] = value;
    }
}

static void add_rows(RowsState *state, Build *build, JournalRecord *record)
{
    guint64 id = record->Rows.layout;
    const Layout *layout =
        id < state->layouts->len ? &array_index(state->layouts, Layout, id) : NULL;
    if (!layout || !layout->is_known)
        return;
    const SchemaTable *table = &schema_tables[layout->table];
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    Row row = {.texts = texts};
    const Value *key = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        row.values[i] = if_missing(table->columns[i].type);
        key = table->columns[i].type == SCHEMA_KEY ? &row.values[i] : key;
    }
    while (cursor_left(&record->tail)) {
        take_row(state, build, layout, record, &row);
        if (!record->tail.failed && (!key || take_key(&state->keys[layout->table], *key)))
            report_writer_add(build->writer, layout->table, row.values);
    }
}

static void add(void *data, Build *build, JournalRecord *record)
{
    RowsState *state = data;
    if (record->kind == JOURNAL_Rows)
        add_rows(state, build, record);
    else if (record->kind == JOURNAL_RowLayout)
        add_layout(state, record->RowLayout.id, record->tail);
    else if (record->String.id == state->string_ids->len + 1)
        array_append(state->string_ids, &(gint64){build_string_id(build, record->tail)}, 1);
}

static void finish(void *state G_GNUC_UNUSED, Build *build G_GNUC_UNUSED)
{
}

const BuildPart rows_part = {
    KIND(String) | KIND(RowLayout) | KIND(Rows), create, add, finish, destroy,
};
