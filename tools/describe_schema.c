/* Prints the schema: as docs/schema.md, or with --sql as DDL. */
#include <stdio.h>
#include <string.h>

#include "report/enums.h"
#include "report/schema.h"

static void print_sql(void)
{
    for (TableId id = 0; id < TABLE_COUNT; id++) {
        g_autofree char *sql = schema_create_table_sql(id);
        printf("%s;\n", sql);
    }
}

static void print_page(void)
{
    puts("# The report's tables\n\n"
         "`make docs` writes this page from the declarations in `src/report/tables/`.\n"
         "[report-file.md](report-file.md) explains times, ids and stacks. A table with no rows is "
         "left out of a file.");
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        printf("\n## %s\n\n%s.\n\n| Column | Type | Meaning |\n|---|---|---|\n", table->name,
               table->meaning);
        for (size_t i = 0; i < table->column_count; i++) {
            const SchemaColumn *column = &table->columns[i];
            printf("| %s | %s | %s |\n", column->name, schema_type_sql(column->type),
                   column->meaning);
        }
    }
    puts("\n## Enumerations\n\nEach has the columns `id`, `name` and `label`.\n\n"
         "| Table | Values |\n|---|---|");
    for (const EnumTable *table = enum_tables; table->name; table++) {
        printf("| %s | ", table->name);
        for (size_t i = 0; i < table->value_count; i++)
            printf("%s%" G_GINT64_FORMAT " %s", i ? ", " : "", table->values[i].id,
                   table->values[i].label);
        puts(" |");
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--sql") == 0)
        print_sql();
    else
        print_page();
    return 0;
}
