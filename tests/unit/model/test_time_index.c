/* A scan gives the same events with an index by time as a plain filter does, and reads less. */
#include <unistd.h>

#include "model/events/events.h"
#include "model/events/window_scan.h"
#include "report/read/database.h"
#include "unit/unit.h"

enum {
    ROWS = 40000,
    DURATION = 1000 * ROWS,
};

/* Among the ranges are marks, an open one, long and reversed ones, and rows that name threads. */
static const char tables[] =
    "PRAGMA synchronous = OFF; CREATE TABLE StringIds (id, value);"
    "CREATE TABLE ANALYSIS_DETAILS AS SELECT 40000000 AS duration;"
    "CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c "
    " LIMIT 40000) SELECT i, %jd + i * 1000 + i %% 7 * 900 AS t FROM c;"
    "CREATE TABLE NVTX_EVENTS AS SELECT iif(i %% 501 = 9, NULL, t) AS start,"
    " CASE WHEN i %% 50 = 1 OR i %% 300 = 2 OR i = 30000 THEN NULL WHEN i %% 9001 = 3 THEN t + "
    "4000000"
    "  WHEN i %% 97 = 4 THEN t - 5000 ELSE t + i %% 800 END AS end,"
    " CASE WHEN i %% 50 = 1 THEN 34 WHEN i %% 300 = 2 THEN 39 ELSE 59 END AS eventType,"
    " printf('%%.60c', 'r') AS text, 1 AS globalTid FROM n;"
    "CREATE TABLE MPI_P2P_EVENTS AS SELECT %jd + i / 3 * 3000 AS start, %jd + i / 3 * 3000 + 99"
    " AS end, 1 AS globalTid, 1 AS textId FROM n;"
    "CREATE TABLE WEFT_HEAP_CHANGES AS SELECT t AS start, 1 AS globalTid, i AS processBytes FROM n;"
    "CREATE TABLE WEFT_WAKES AS SELECT t AS start, 1 AS globalTid, 4 AS kind, i AS object FROM n";

static Report *open_planted(gint64 origin)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("weft-index-XXXXXX", &path, NULL);
    g_autofree char *sql =
        g_strdup_printf(tables, (intmax_t)origin, (intmax_t)origin, (intmax_t)origin);
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    unlink(path);
    Report *report = report_open_descriptor("planted", fd, NULL);
    assert_non_null(report);
    assert_int_equal(report_time_origin(report), origin);
    return report;
}

static void list_part(EventScan *scan, guint index, void *parts)
{
    for (const TimedEvent *event; (event = event_scan_next(scan));)
        array_append(((GPtrArray *)parts)->pdata[index], event, 1);
}

static Array *events_in(Report *report, const char *table, TimeWindow window, gint64 least_length)
{
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table(table), window, WITH_ROWID, NULL);
    event_scan_skip_shorter(scan, least_length);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)array_unref);
    while (parts->len < event_scan_part_count(scan))
        g_ptr_array_add(parts, array_new(sizeof(TimedEvent)));
    event_scan_in_parallel(scan, list_part, parts);
    Array *events = array_new(sizeof(TimedEvent));
    for (guint i = 0; i < parts->len; i++)
        array_append(events, ((Array *)parts->pdata[i])->data, ((Array *)parts->pdata[i])->len);
    return events;
}

static void check_window(Report *report, const char *table, const Array *all, TimeWindow window,
                         gint64 least_length)
{
    g_autoptr(Array) found = events_in(report, table, window, least_length);
    g_autoptr(EventScan) batches = event_scan_new(report, timed_table(table), window, 0, NULL);
    event_scan_skip_shorter(batches, least_length);
    const BriefEvent *brief = NULL;
    size_t count = 0, left = 0;
    gboolean is_counter = timed_table(table)->shape == TIMED_COUNTER;
    foreach(const TimedEvent, event, all)
    {
        if (event_duration(event) < least_length ||
            !(is_counter ? event->start <= window.end
                         : window_touches(window, event->start, event->end)))
            continue;
        assert_true(count < found->len);
        assert_int_equal(array_index(found, TimedEvent, count++).rowid, event->rowid);
        brief = left ? brief + 1 : event_scan_next_batch(batches, &left);
        left--;
        assert_non_null(brief);
        assert_int_equal(brief->start, event->start);
        assert_int_equal(brief->duration, event_duration(event));
    }
    assert_int_equal(count, found->len);
    assert_true(!left && !event_scan_next_batch(batches, &left));
}

static void check_table(Report *report, const char *table, guint expected_count)
{
    g_autoptr(Array) all = events_in(report, table, ALL_TIME, 0);
    assert_int_equal(all->len, expected_count);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int turn = 0; turn < 12; turn++) {
        /* A window may begin just where an event ends, or end where one begins. */
        const TimedEvent *edge =
            &array_index(all, TimedEvent, g_rand_int_range(random, 0, (int)all->len));
        gint64 length = g_rand_int_range(random, 0, 2 << 2 * turn);
        TimeWindow window = turn % 2 ? (TimeWindow){edge->end, edge->end + length}
                                     : (TimeWindow){edge->start - length, edge->start};
        check_window(report, table, all, window, turn % 3 ? 0 : 790);
    }
    const TimeWindow stretches[] = {{5000, 9000}, {20000000, 20000100}, {39000000, 39500000}};
    g_autoptr(Array) list = array_borrow(stretches, G_N_ELEMENTS(stretches), sizeof *stretches);
    check_window(report, table, all, (TimeWindow){5000, 39500000, &(Selection){list}}, 0);
    check_window(report, table, all, ALL_TIME, 4000000);
}

TEST(windows_hold_what_a_plain_filter_keeps)
{
    for (gint64 origin = 0; origin <= 1700000000000000000; origin += 1700000000000000000) {
        g_autoptr(Report) report = open_planted(origin);
        check_table(report, "NVTX_EVENTS", ROWS - 80 - 134);
        check_table(report, "MPI_P2P_EVENTS", ROWS / 3 + 1);
        check_table(report, "WEFT_HEAP_CHANGES", ROWS);
    }
}

TEST(bounds_are_the_same_before_and_after_indexing)
{
    g_autoptr(Report) report = open_planted(0);
    for (int turn = 0; turn < 2; turn++) {
        TimeBounds bounds = events_bounds(report, timed_table("NVTX_EVENTS"));
        assert_int_equal(bounds.start, 0);
        assert_int_equal(bounds.end, 36007 * 1000 + 36007 % 7 * 900 + 4000000);
        assert_int_equal(bounds.longest, DURATION - (30000 * 1000 + 30000 % 7 * 900));
        assert_int_equal(bounds.count, ROWS - 80 - 134);
    }
}

TEST(a_scan_of_moments_is_exact_with_and_without_an_index)
{
    g_autoptr(Report) report = open_planted(0);
    for (int turn = 0; turn < 2; turn++) {
        TimeWindow window = {20000000, 23000000};
        g_autoptr(Scan) scan = window_scan_new(report, "WEFT_WAKES", window, "start, object");
        for (gint64 i = 0; i < ROWS; i++) {
            gint64 time = i * 1000 + i % 7 * 900;
            if (window_touches(window, time, time))
                assert_int_equal(scan_next(scan)[1].integer, i);
        }
        assert_null(scan_next(scan));
    }
}

/* The file's last page is of WEFT_WAKES. Cutting it off shows which scans read it. */
TEST(an_index_is_left_only_by_a_whole_scan_and_then_spares_far_pages)
{
    for (int is_whole = 0; is_whole < 2; is_whole++) {
        g_autoptr(Report) report = open_planted(0);
        g_autoptr(Scan) first = window_scan_new(report, "WEFT_WAKES", ALL_TIME, "start");
        for (int i = 0; i < (is_whole ? ROWS : ROWS / 2); i++)
            assert_non_null(scan_next(first));
        const PageFile *file = &report_database(report)->pages;
        assert_int_equal(ftruncate(file->fd, (off_t)(file->page_count - 1) * file->page_size), 0);
        g_autoptr(Scan) early = window_scan_new(report, "WEFT_WAKES", (TimeWindow){0, 9}, "start");
        assert_non_null(scan_next(early));
        assert_null(scan_next(early));
        assert_int_equal(report_check(report, NULL), is_whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_hold_what_a_plain_filter_keeps),
        cmocka_unit_test(bounds_are_the_same_before_and_after_indexing),
        cmocka_unit_test(a_scan_of_moments_is_exact_with_and_without_an_index),
        cmocka_unit_test(an_index_is_left_only_by_a_whole_scan_and_then_spares_far_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
