#include <string.h>

#include "analysis/timeline/lane.h"
#include "report/schema.h"
#include "unit/unit.h"

TEST(a_groups_key_reads_back_as_that_group)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        gint64 id = (gint64)((guint64)g_rand_int(random) << 32 | g_rand_int(random));
        Group inner = round % 2 ? group_of_id(id) : group_of_gpu(id, (gint32)g_rand_int(random));
        for (Group group = inner; group.kind != GROUP_REPORT; group = group_parent(group)) {
            g_autofree char *key = group_key(group);
            Group parsed;
            assert_true(group_key_parse(key, &parsed));
            assert_int_equal(group_compare(&parsed, &group), 0);
            assert_true(group_contains(group, inner));
            assert_false(group_contains(inner, group_parent(group)));
        }
    }
}

TEST(a_malformed_key_is_refused)
{
    const char *keys[] = {"h",   "p1",        "h1.",          "h1.t2",      "h1.p2.x3",
                          "h01", "h65536.p1", "h1.p16777216", "h1.p2.t3.t4"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        assert_false(group_key_parse(keys[i], &(Group){0}));
}

static gboolean is_timed(const char *table)
{
    for (size_t i = 0; i < timed_table_count; i++) {
        if (strcmp(timed_tables[i].table, table) == 0)
            return TRUE;
    }
    /* The one has its own panel, and the other goes into the threads' states. */
    return strcmp(table, "DIAGNOSTIC_EVENT") == 0 || strcmp(table, "WEFT_THREADS") == 0;
}

TEST(every_table_of_the_schema_with_a_time_has_a_lane)
{
    for (const SchemaTable *table = schema_tables; table < schema_tables + TABLE_COUNT; table++) {
        for (size_t i = 0; i < table->column_count; i++) {
            const char *column = table->columns[i].name;
            if ((!strcmp(column, "start") || !strcmp(column, "timestamp")) &&
                !is_timed(table->name))
                fail_msg("%s needs a row in timed_tables.c", table->name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_groups_key_reads_back_as_that_group),
        cmocka_unit_test(a_malformed_key_is_refused),
        cmocka_unit_test(every_table_of_the_schema_with_a_time_has_a_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
