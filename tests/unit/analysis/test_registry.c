#include <unistd.h>

#include "analysis/stats/registry.h"
#include "base/parallel.h"
#include "report/enums.h"
#include "report/write/writer.h"
#include "unit/unit.h"

enum {
    CALL_COUNT = 300,
    THREAD_COUNT = 4,
};

/* Call i starts at 1000 i and takes i ns. Every third is a write, and the others are reads. */
static int open_report(void **state)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("weft-registry-XXXXXX", &path, NULL));
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    for (int i = 0; i < CALL_COUNT; i++)
        REPORT_ADD(writer, OSRT_API, .start = value_int(1000 * i), .end = value_int(1001 * i),
                   .eventClass = value_int(EVENT_CLASS_OS_CALL), .returnValue = value_int(0),
                   .nameId = value_int(report_writer_string(writer, i % 3 ? "read" : "write")),
                   .callchainId = value_int(0));
    *state = report_writer_finish(writer, NULL) ? report_open(path, NULL) : NULL;
    return *state == NULL;
}

static int close_report(void **state)
{
    unlink(report_path(*state));
    report_close(*state);
    return 0;
}

TEST(a_row_gives_its_own_values_within_the_window)
{
    StatsQuery query = {*state, {2500, 7000}};
    const StatsReport *kind = stats_find("osrtsum", &query.variants, NULL);
    g_autoptr(Table) table = stats_run(kind, &query, NULL);
    assert_int_equal(table->row_count, 2);
    assert_string_equal(table_row(table, 1)[table->column_count - 1].text, "write");

    g_autoptr(Array) writes = stats_row_values(kind, &query, 1, NULL);
    assert_int_equal(writes->len, 2);
    assert_int_equal(array_index(writes, gint64, 0) * array_index(writes, gint64, 1), 3 * 6);
    g_autoptr(Array) beyond = stats_row_values(kind, &query, 2, NULL);
    assert_int_equal(beyond->len, 0);
}

typedef struct {
    Report *report;
    size_t rows[THREAD_COUNT];
} Race;

static void run_every_report(guint index, void *data)
{
    Race *race = data;
    for (const StatsReport *const *kind = stats_reports; *kind; kind++) {
        g_autoptr(Table) table = stats_run(*kind, &(StatsQuery){race->report, ALL_TIME}, NULL);
        race->rows[index] += table->row_count;
    }
}

TEST(threads_can_share_a_report)
{
    Race race = {*state};
    run_in_parallel(THREAD_COUNT, run_every_report, &race);
    /* Both calls in osrt_sum; both, and the time between them, on the critical path. */
    for (int i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(race.rows[i], 2 + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_can_share_a_report),
        cmocka_unit_test(a_row_gives_its_own_values_within_the_window),
    };
    return cmocka_run_group_tests(tests, open_report, close_report);
}
