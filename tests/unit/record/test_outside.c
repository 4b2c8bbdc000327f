#include "record/outside/blocked_thread.h"
#include "record/outside/descriptors.h"
#include "record/outside/rights.h"
#include "record/outside/sockets.h"
#include "unit/unit.h"

static const SocketFacts *facts_of(GHashTable *table, gsize inode)
{
    const SocketFacts *facts = g_hash_table_lookup(table, GSIZE_TO_POINTER(inode));
    assert_non_null(facts);
    return facts;
}

#define QUEUES " 00000000:00000000 00:00000000 00000000  1000        0 "

TEST(a_connection_goes_by_its_servers_address_and_finds_its_other_end)
{
    g_autoptr(GHashTable) table = sockets_parse_internet(
        "tcp", "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt\n"
               "   0: 0100007F:C350 0100007F:1538 01" QUEUES "11 1\n"
               "   1: 0500000A:C351 0700000A:01BB 01" QUEUES "12 1\n"
               "   0: 00000000000000000000000000000000:1538 00000000000000000000000000000000:0000 "
               "0A" QUEUES "13 1\n"
               "   1: 0000000000000000FFFF00000100007F:1538 0000000000000000FFFF00000100007F:C350 "
               "01" QUEUES "14 1\n");
    assert_string_equal(facts_of(table, 11)->name, "tcp:127.0.0.1:5432");
    assert_string_equal(facts_of(table, 12)->name, "tcp:10.0.0.7:443");
    assert_string_equal(facts_of(table, 13)->name, "tcp:[::]:5432 (listening)");
    assert_string_equal(facts_of(table, 14)->name, "tcp:127.0.0.1:5432 (accepted)");
    assert_int_equal(facts_of(table, 11)->peer, 14);
    assert_int_equal(facts_of(table, 14)->peer, 11);
    assert_true(facts_of(table, 12)->is_remote);
    assert_false(facts_of(table, 11)->is_remote || facts_of(table, 13)->is_remote);
}

TEST(a_unix_sockets_path_may_hold_spaces_or_be_abstract)
{
    g_autoptr(GHashTable) table = sockets_parse_unix(
        "Num       RefCount Protocol Flags    Type St Inode Path\n"
        "00000000c1a2b3d4: 00000002 00000000 00010000 0001 01 21 /run/my app.sock\n"
        "0000000000000000: 00000003 00000000 00000000 0001 03 22 @bus\n"
        "0000000000000000: 00000003 00000000 00000000 0001 03 23");
    assert_string_equal(facts_of(table, 21)->name, "unix:/run/my app.sock (listening)");
    assert_string_equal(facts_of(table, 22)->name, "unix:@bus (accepted)");
    assert_string_equal(facts_of(table, 23)->name, "unix:[unnamed]");
}

TEST(a_file_locks_holder_is_that_of_the_range_which_is_waited_for)
{
    const char *locks = "1: POSIX  ADVISORY  WRITE 100 fe:00:77 0 9\n"
                        "2: POSIX  ADVISORY  WRITE 200 fe:00:77 10 19\n"
                        "2: -> POSIX  ADVISORY  WRITE 300 fe:00:77 10 19\n"
                        "2:  -> POSIX  ADVISORY  WRITE 400 fe:00:77 10 19\n"
                        "3: OFDLCK ADVISORY  WRITE -1 fe:00:78 0 EOF\n"
                        "3: -> OFDLCK ADVISORY  WRITE -1 fe:00:78 0 EOF\n";
    assert_int_equal(file_lock_holder(locks, 300, 77), 200);
    assert_int_equal(file_lock_holder(locks, 400, 77), 200);
    assert_int_equal(file_lock_holder(locks, 100, 77), 0);
    assert_int_equal(file_lock_holder(locks, 300, 78), 0);
}

TEST(each_form_of_a_threads_system_call_is_read)
{
    SystemCall call;
    assert_int_equal(system_call_parse("running", &call), THREAD_IS_RUNNING);
    assert_int_equal(
        system_call_parse("7 0x10 0x1 0xffffffff 0x0 0x0 0x6 0x7ffc00 0x401000", &call),
        THREAD_IS_BLOCKED);
    assert_true(call.number == 7 && call.arguments[5] == 6 && call.sp == 0x7ffc00 &&
                call.pc == 0x401000);
    assert_int_equal(system_call_parse("-1 0x7ffc00 0x401000", &call), THREAD_IS_BLOCKED);
    assert_true(call.number == OUTSIDE_ANY_CALL && call.sp == 0x7ffc00);
    assert_int_equal(system_call_parse("-1 0x0 0x0", &call), THREAD_IS_UNREADABLE);
    assert_int_equal(system_call_parse(NULL, &call), THREAD_IS_UNREADABLE);
}

static void assert_obstacle(AccessFacts facts, const char *cause, const char *fix)
{
    g_autofree char *text = rights_obstacle(&facts);
    assert_non_null(strstr(text, cause));
    assert_non_null(strstr(text, fix));
}

TEST(yama_is_named_only_where_nothing_else_would_refuse)
{
    assert_obstacle((AccessFacts){.yama_scope = 1}, "ptrace_scope at 1", "ptrace_scope=0");
    assert_obstacle((AccessFacts){.yama_scope = 2, .we_are_root = TRUE}, "Yama", "SYS_PTRACE");
    assert_obstacle((AccessFacts){.yama_scope = 3, .we_may_trace = TRUE}, "Yama", "launch");
    assert_obstacle((AccessFacts){.yama_scope = 1, .is_other_user = TRUE}, "another user", "sudo");
    assert_obstacle((AccessFacts){.yama_scope = 1, .we_may_trace = TRUE}, "security module",
                    "audit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_goes_by_its_servers_address_and_finds_its_other_end),
        cmocka_unit_test(a_unix_sockets_path_may_hold_spaces_or_be_abstract),
        cmocka_unit_test(a_file_locks_holder_is_that_of_the_range_which_is_waited_for),
        cmocka_unit_test(each_form_of_a_threads_system_call_is_read),
        cmocka_unit_test(yama_is_named_only_where_nothing_else_would_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
