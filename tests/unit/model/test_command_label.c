#include "base/command_line.h"
#include "model/processes/command_label.h"
#include "unit/unit.h"

TEST(a_label_says_what_the_program_works_on)
{
    static const char *const cases[][2] = {
        {"/usr/lib/gcc/12/cc1 -quiet -imultiarch x86_64-linux-gnu slow.c -dumpbase x.c",
         "cc1 slow.c"},
        {"cc1plus -dumpbase a.cc -MF a.d ../src/net/util.cc -o /tmp/ccx.s",
         "cc1plus src/net/util.cc"},
        {"clang-16 -cc1 -main-file-name b.c -o b.o /home/ann/project/b.c", "clang-16 b.c"},
        {"as --64 -o slow.o /tmp/ccHk2.s", "as slow.o"},
        {"x86_64-linux-gnu-ld -plugin lto.so -o app a.o b.o", "x86_64-linux-gnu-ld app"},
        {"rustc --crate-name serde src/lib.rs", "rustc serde"},
        {"/usr/bin/python3.11 -u -W ignore train.py --epochs 3", "python3.11 train.py"},
        {"python3 -m torch.distributed.run train.py", "python3 -m torch.distributed.run"},
        {"python3 -c 'from multiprocessing.spawn import main'", "python3 multiprocessing.spawn"},
        {"java -Xmx1g -cp lib/a.jar org.example.Main", "java org.example.Main"},
        {"java -jar /opt/server.jar", "java server.jar"},
        {"/bin/sh -ec 'LANG=C gcc -c slow.c && touch done'", "sh -c gcc slow.c ..."},
        {"bash -o pipefail ./run.sh", "bash run.sh"},
        {"git status --short", "git status"},
        {"gzip -9 big.txt", "gzip big.txt"},
        {"./solver 4 0.5", "solver"},
        {"-bash", "bash"},
        {"postgres: walwriter ", "postgres: walwriter"},
        {"nginx: master process /usr/sbin/nginx -c /etc/nginx/nginx.conf",
         "nginx: master process /usr/sbin/nginx -c /etc..."},
        {"", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *label = command_label(cases[i][0]);
        assert_string_equal(label, cases[i][1]);
    }
}

TEST(any_words_survive_joining_and_give_a_short_valid_label)
{
    static const char *const pieces[] = {"sh", "-c", " ", "'",  "\"",   "\\", "#",      "a.c",
                                         "/",  "-",  "=", "\n", "\xff", ":",  "python", "-o"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        int count = g_rand_int_range(random, 2, 6);
        g_auto(GStrv) words = g_new0(char *, count + 1);
        for (int i = 0; i < count; i++) {
            GString *word = g_string_new(NULL);
            for (int left = g_rand_int_range(random, 0, 3); left; left--)
                g_string_append(word, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
            words[i] = g_string_free(word, FALSE);
        }
        g_autofree char *command = command_line_join((const char *const *)words);
        g_auto(GStrv) again = command_line_split(command);
        assert_true(g_strv_equal((const char *const *)words, (const char *const *)again));
        g_autofree char *label = command_label(command);
        assert_true(g_utf8_validate(label, -1, NULL));
        assert_true(g_utf8_strlen(label, -1) <= 48 && !strchr(label, '\n'));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_says_what_the_program_works_on),
        cmocka_unit_test(any_words_survive_joining_and_give_a_short_valid_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
