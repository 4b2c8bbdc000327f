#include "report/schema.h"

#define DEFINE_COLUMN(name, type, role, meaning) {#name, SCHEMA_##type, {ROLE_##role}, meaning},
#define DEFINE_COLUMNS(name, meaning) \
    static const SchemaColumn columns_of_##name[] = {name##_COLUMNS(DEFINE_COLUMN)};
SCHEMA_TABLES(DEFINE_COLUMNS)

#define DEFINE_TABLE(name, meaning) \
    {#name, meaning, columns_of_##name, G_N_ELEMENTS(columns_of_##name)},
const SchemaTable schema_tables[TABLE_COUNT] = {SCHEMA_TABLES(DEFINE_TABLE)};

const SchemaTable *schema_find_table(const char *name)
{
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        if (g_str_equal(table->name, name))
            return table;
    }
    return NULL;
}

const SchemaColumn *schema_find_column(const char *table, const char *column)
{
    const SchemaTable *known = schema_find_table(table);
    for (size_t i = 0; known && i < known->column_count; i++) {
        if (g_str_equal(known->columns[i].name, column))
            return &known->columns[i];
    }
    return NULL;
}

const char *schema_type_sql(SchemaType type)
{
    static const char *const sql[] = {
        [SCHEMA_KEY] = "INTEGER NOT NULL PRIMARY KEY",
        [SCHEMA_INT] = "INTEGER NOT NULL",
        [SCHEMA_INT_OR_NULL] = "INTEGER",
        [SCHEMA_REAL_OR_NULL] = "REAL",
        [SCHEMA_TEXT] = "TEXT NOT NULL",
        [SCHEMA_TEXT_OR_NULL] = "TEXT",
    };
    return sql[type];
}

char *schema_create_table_sql(TableId id)
{
    const SchemaTable *table = &schema_tables[id];
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TABLE %s (\n", table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        const SchemaColumn *column = &table->columns[i];
        g_string_append_printf(sql, "    %s %s%s -- %s\n", column->name,
                               schema_type_sql(column->type),
                               i + 1 < table->column_count ? "," : "", column->meaning);
    }
    g_string_append_c(sql, ')');
    return g_string_free(sql, FALSE);
}

#define FRAME_COLUMNS \
    "f.symbol AS symbol, f.module AS module, f.kernelMode AS kernelMode, 0 AS thumbCode,\n" \
    "    f.unresolved AS unresolved, f.specialEntry AS specialEntry, f.originalIP AS " \
    "originalIP,\n" \
    "    f.unwindMethod AS unwindMethod, p.id - s.firstFrame AS stackDepth\n"
/* CROSS JOIN fixes the order, in which every step is a look-up by row number. */
#define FRAMES_OF_STACK \
    "CROSS JOIN WEFT_STACK_FRAMES p ON p.id >= s.firstFrame AND p.id < s.firstFrame + s.depth\n" \
    "CROSS JOIN WEFT_FRAMES f ON f.id = p.frameId"

#define VIEW_OF_STACKS(name, source) \
    "CREATE VIEW " name " AS SELECT s.id AS id, " FRAME_COLUMNS \
    "FROM WEFT_STACKS s\n" FRAMES_OF_STACK " WHERE s.source = " #source

const char *schema_create_callchain_view_sql(StackSource source)
{
    static const char *const views[STACK_SOURCE_COUNT] = {
        "CREATE VIEW SAMPLING_CALLCHAINS AS SELECT e.id AS id, " FRAME_COLUMNS
        "FROM WEFT_SAMPLES e CROSS JOIN WEFT_STACKS s ON s.id = e.stackId\n" FRAMES_OF_STACK,
        VIEW_OF_STACKS("OSRT_CALLCHAINS", 1),
        VIEW_OF_STACKS("CUDA_CALLCHAINS", 2),
        VIEW_OF_STACKS("WEFT_CALLCHAINS", 3),
    };
    return views[source];
}
