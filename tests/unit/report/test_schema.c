#include "report/enums.h"
#include "report/schema.h"
#include "unit/unit.h"

static gboolean has_numbered_rows(const char *name)
{
    const SchemaTable *table = schema_find_table(name);
    /* Only exports number the rows of these two. */
    return g_str_equal(name, "OSRT_ARGUMENTS") || g_str_equal(name, "GENERIC_EVENTS") ||
           (table && table->columns[0].role.kind == ROLE_KEY);
}

static gboolean is_enum(const char *name)
{
    const EnumTable *table = enum_tables;
    while (table->name && !g_str_equal(table->name, name))
        table++;
    return table->name != NULL;
}

static gboolean has_wrong_role(const SchemaColumn *column)
{
    SchemaRole role = column->role;
    if (role.kind == ROLE_PLAIN &&
        g_regex_match_simple("^(id|start|end|timestamp)$|(Id|Uid|Tid|Pid|At)$", column->name, 0, 0))
        return TRUE;
    return (role.kind == ROLE_STRING) != (strstr(column->meaning, "in StringIds") != NULL) ||
           (role.kind == ROLE_REFERENCE && !has_numbered_rows(role.target)) ||
           (role.kind == ROLE_ENUM && !is_enum(role.target));
}

TEST(every_role_agrees_with_the_name_and_meaning_of_its_column)
{
    g_autoptr(GString) wrong = g_string_new(NULL);
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (has_wrong_role(&table->columns[i]))
                g_string_append_printf(wrong, " %s.%s", table->name, table->columns[i].name);
        }
    }
    assert_string_equal(wrong->str, "");
}

TEST(a_wrong_role_is_noticed)
{
    const SchemaColumn planted[] = {
        {"widgetId", SCHEMA_INT, {ROLE_PLAIN}, "The widget"},
        {"title", SCHEMA_INT, {ROLE_PLAIN}, "Title, in StringIds"},
        {"owner", SCHEMA_INT, {ROLE_ROW_IN(SCHED_EVENTS)}, "A table with no key"},
        {"kind", SCHEMA_INT, {ROLE_ENUM_IN(ENUM_MISSPELT)}, "Kind"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(planted); i++)
        assert_true(has_wrong_role(&planted[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_role_agrees_with_the_name_and_meaning_of_its_column),
        cmocka_unit_test(a_wrong_role_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
