#include "own_process.h"
#include "unit/unit.h"

enum {
    STILL_ALIVE = -1,
};

TEST(late_news_of_an_exec_ends_only_the_old_programs_threads)
{
    Tasks *tasks = own_recording()->tasks;
    const TaskId first = {7, 7}, old = {7, 8}, new = {7, 9};
    tasks_notice(tasks, first, 100);
    tasks_notice(tasks, old, 200);
    tasks_notice(tasks, new, 400);
    tasks_exec(tasks, first.pid, "next", 300);
    assert_int_equal(tasks_end_time(tasks, first, STILL_ALIVE), STILL_ALIVE);
    assert_int_equal(tasks_end_time(tasks, old, STILL_ALIVE), 300);
    assert_int_equal(tasks_end_time(tasks, new, STILL_ALIVE), STILL_ALIVE);
}

TEST(each_event_finds_the_owner_that_an_id_had_at_its_time)
{
    enum {
        IDS = 5,
        OWNERS = 300,
        FIRST_ID = 100,
        STEP = 1000
    };
    Tasks *tasks = own_recording()->tasks;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    SystemId system_ids[OWNERS];
    TaskId owners[OWNERS];
    for (gint64 i = 0; i < OWNERS; i++) {
        /* Processes, and threads of one that lasts. */
        guint32 number = FIRST_ID + g_rand_int_range(random, 0, IDS);
        system_ids[i] = (SystemId){g_rand_boolean(random) ? number : FIRST_ID - 1, number};
        tasks_start(tasks, system_ids[i], (TaskId){0}, STEP * i);
        owners[i] = tasks_id(tasks, system_ids[i], STEP * i);
        assert_true(
            g_hash_table_add(seen, GSIZE_TO_POINTER(journal_thread(owners[i].pid, owners[i].tid))));
        assert_int_equal(owners[i].pid == owners[i].tid, system_ids[i].pid == number);
    }
    for (gint64 i = 0; i < OWNERS; i++) {
        TaskId found = tasks_id(tasks, system_ids[i], STEP * i + STEP - 1);
        assert_memory_equal(&found, &owners[i], sizeof found);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_news_of_an_exec_ends_only_the_old_programs_threads),
        cmocka_unit_test(each_event_finds_the_owner_that_an_id_had_at_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
