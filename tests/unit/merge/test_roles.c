#include "merge/copy.h"
#include "unit/unit.h"

static gboolean has_numbered_rows(const char *name)
{
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        for (size_t i = 0; g_str_equal(table->name, name) && i < table->column_count; i++) {
            if (role_of_declared(table, &table->columns[i]).kind == ROLE_KEY)
                return TRUE;
        }
    }
    /* These two are only in exports. */
    return table_holds_stacks(name) || g_str_equal(name, "OSRT_ARGUMENTS") ||
           g_str_equal(name, "GENERIC_EVENTS");
}

/* If it fails: word the meaning as "Row of TABLE" or "in StringIds", or list it in roles.c. */
TEST(a_merge_knows_every_declared_id_and_time)
{
    g_autoptr(GString) unknown = g_string_new(NULL);
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        if (table_holds_stacks(table->name) || table_holds_facts(table->name))
            continue;
        for (size_t i = 0; i < table->column_count; i++) {
            Role role = role_of_declared(table, &table->columns[i]);
            if (role.kind == ROLE_UNKNOWN ||
                (role.kind == ROLE_REFERENCE && !has_numbered_rows(role.target)))
                g_string_append_printf(unknown, " %s.%s", table->name, table->columns[i].name);
        }
    }
    assert_string_equal(unknown->str, "");
}

/* callchains.c names these columns one by one, and would lose a new one. */
TEST(the_stack_tables_have_no_column_that_a_merge_skips)
{
    assert_int_equal(schema_tables[TABLE_WEFT_STACKS].column_count, 4);
    assert_int_equal(schema_tables[TABLE_WEFT_STACK_FRAMES].column_count, 2);
}

static RoleKind kind_of(const char *name, const char *meaning)
{
    return role_of_declared(&(SchemaTable){"NEW"}, &(SchemaColumn){name, SCHEMA_INT, meaning}).kind;
}

TEST(a_new_column_that_looks_like_an_id_or_a_time_is_noticed)
{
    assert_int_equal(kind_of("widgetId", "The widget"), ROLE_UNKNOWN);
    assert_int_equal(kind_of("owner", "See WEFT_MODULES"), ROLE_UNKNOWN);
    assert_int_equal(kind_of("queued", "When it was queued"), ROLE_UNKNOWN);
    assert_int_equal(kind_of("widgetId", "Row of WEFT_MODULES"), ROLE_REFERENCE);
    assert_int_equal(kind_of("title", "Title, in StringIds"), ROLE_STRING);
    assert_int_equal(kind_of("bytes", "Size"), ROLE_PLAIN);
}

static Role role_in(GHashTable *comments, const char *column)
{
    const GString *comment = g_hash_table_lookup(comments, column);
    assert_non_null(comment);
    return role_of_undeclared("T", column, comment->str, FALSE);
}

TEST(a_comment_belongs_to_the_column_before_it)
{
    g_autoptr(GHashTable) comments =
        ddl_column_comments("CREATE TABLE \"T (\" ( -- StringId, of nothing\n"
                            " a INTEGER, -- REFERENCES StringIds(id), or not\n"
                            " [B] DECIMAL(1, 2), -- Event timestamp (ns).\n"
                            " c TEXT DEFAULT ',d',\n"
                            " \"e\" /* REFERENCES OTHER(id) */ INTEGER)");
    assert_int_equal(g_hash_table_size(comments), 4);
    assert_int_equal(role_in(comments, "a").kind, ROLE_STRING);
    assert_int_equal(role_in(comments, "b").kind, ROLE_TIME);
    assert_int_equal(role_in(comments, "c").kind, ROLE_PLAIN);
    assert_string_equal(role_in(comments, "e").target, "OTHER");
}

TEST(a_role_survives_the_merged_report)
{
    const Role roles[] = {{ROLE_PLAIN},  {ROLE_TIME},
                          {ROLE_STRING}, {ROLE_GLOBAL_ID},
                          {ROLE_KEY},    {ROLE_REFERENCE, g_intern_string("OTHER")}};
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        g_autofree char *comment = role_comment(roles[i]);
        Role again = role_of_undeclared("T", "x", comment, FALSE);
        assert_int_equal(again.kind, roles[i].kind);
        assert_ptr_equal(again.target, roles[i].target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_knows_every_declared_id_and_time),
        cmocka_unit_test(the_stack_tables_have_no_column_that_a_merge_skips),
        cmocka_unit_test(a_new_column_that_looks_like_an_id_or_a_time_is_noticed),
        cmocka_unit_test(a_comment_belongs_to_the_column_before_it),
        cmocka_unit_test(a_role_survives_the_merged_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
