#include "merge/copy/copy.h"
#include "unit/unit.h"

/* callchains.c names these columns one by one, and would lose a new one. */
TEST(the_stack_tables_have_no_column_that_a_merge_skips)
{
    assert_int_equal(schema_tables[TABLE_WEFT_STACKS].column_count, 4);
    assert_int_equal(schema_tables[TABLE_WEFT_STACK_FRAMES].column_count, 2);
}

static SchemaRole role_in(GHashTable *comments, const char *column)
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
    const SchemaRole roles[] = {{ROLE_PLAIN},  {ROLE_TIME},
                                {ROLE_STRING}, {ROLE_GLOBAL_ID},
                                {ROLE_KEY},    {ROLE_REFERENCE, g_intern_string("OTHER")}};
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        g_autofree char *comment = role_comment(roles[i]);
        SchemaRole again = role_of_undeclared("T", "x", comment, FALSE);
        assert_int_equal(again.kind, roles[i].kind);
        assert_ptr_equal(again.target, roles[i].target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stack_tables_have_no_column_that_a_merge_skips),
        cmocka_unit_test(a_comment_belongs_to_the_column_before_it),
        cmocka_unit_test(a_role_survives_the_merged_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
