#include "merge/plan/align.h"
#include "unit/unit.h"

enum {
    LATENCY = 1000,
    MAX_HOSTS = 40,
};
#define RUN_LENGTH 100e9

typedef struct {
    guint count;
    double skew[MAX_HOSTS], drift[MAX_HOSTS];
    Array *all, *quickest;
} Cluster;

static gint64 reading(const Cluster *cluster, guint host, double time)
{
    return llround(time * (1 + cluster->drift[host]) + cluster->skew[host]);
}

static void send_messages(Cluster *cluster, GRand *random, guint from, guint to)
{
    g_autoptr(Array) transits = array_new(sizeof(Transit));
    for (int i = 0; i < 300; i++) {
        double sent = g_rand_double_range(random, 0, RUN_LENGTH);
        double delay = LATENCY + g_rand_double(random) * (i % 2 ? 100 : 1e6);
        Transit transit = {from, to, reading(cluster, from, sent),
                           reading(cluster, to, sent + delay)};
        array_add(transits, transit);
    }
    array_append(cluster->all, transits->data, transits->len);
    transits_keep_quickest(transits);
    array_append(cluster->quickest, transits->data, transits->len);
}

typedef enum {
    CHAIN_ONE_WAY,
    RING_ONE_WAY,
    RANDOM_BOTH_WAYS,
} Topology;

static void check_cluster(GRand *random, Topology topology, double max_drift)
{
    g_autoptr(Array) all = array_new(sizeof(Transit));
    g_autoptr(Array) quickest = array_new(sizeof(Transit));
    Cluster cluster = {g_rand_int_range(random, 2, MAX_HOSTS), .all = all, .quickest = quickest};
    InputClock clocks[MAX_HOSTS];
    for (guint i = 0; i < cluster.count; i++) {
        cluster.skew[i] = i ? g_rand_double_range(random, -5e9, 5e9) : 0;
        cluster.drift[i] = i ? max_drift * g_rand_double_range(random, -1, 1) : 0;
        clocks[i] = (InputClock){.source = i};
    }
    for (guint i = 1; i < cluster.count; i++) {
        for (int link = 0; topology == RANDOM_BOTH_WAYS && link < 2; link++) {
            guint other = g_rand_int_range(random, 0, (gint32)i);
            send_messages(&cluster, random, i, other);
            send_messages(&cluster, random, other, i);
        }
        if (topology != RANDOM_BOTH_WAYS)
            send_messages(&cluster, random, i - 1, i);
    }
    if (topology == RING_ONE_WAY)
        send_messages(&cluster, random, cluster.count - 1, 0);

    assert_int_equal(clocks_align(clocks, cluster.count, quickest), 0);
    for (guint i = 0; i < all->len; i++) {
        const Transit *transit = &array_index(all, Transit, i);
        assert_true(merged_time(&clocks[transit->to], transit->arrived) >=
                    merged_time(&clocks[transit->from], transit->sent));
    }
    for (guint i = 0; i < cluster.count; i++) {
        assert_true(max_drift != 0 || clocks[i].stretch == 0);
        for (int end = 0; topology != CHAIN_ONE_WAY && end < 2; end++) {
            gint64 found = merged_time(&clocks[i], reading(&cluster, i, end * RUN_LENGTH));
            assert_true(fabs((double)found - end * RUN_LENGTH) < LATENCY);
        }
    }
}

TEST(planted_skews_are_found_to_within_a_latency)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 30; round++)
        check_cluster(random, round % 3, 0);
}

TEST(so_are_drifts)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 30; round++)
        check_cluster(random, round % 3, 200e-6);
}

static gint64 align_transits(InputClock *clocks, guint count, const Transit *transits, guint length)
{
    g_autoptr(Array) array = array_new(sizeof(Transit));
    return clocks_align(clocks, count, array_append(array, transits, length));
}

TEST(clocks_that_agree_with_every_message_stay)
{
    InputClock clocks[] = {{7}, {9, .source = 1}};
    assert_int_equal(align_transits(clocks, 2, (Transit[]){{0, 1, 0, 5}, {1, 0, 10, 900}}, 2), 0);
    assert_int_equal(clocks[0].offset, 7);
    assert_int_equal(clocks[1].offset, 9);
}

TEST(recordings_of_one_clock_move_together)
{
    InputClock clocks[] = {{0}, {0, .source = 1}, {40, .source = 1}};
    const Transit transits[] = {{0, 1, 1000, 510}, {1, 0, 1500, 2010}};
    assert_int_equal(align_transits(clocks, 3, transits, 2), 0);
    assert_int_equal(clocks[1].offset, 500);
    assert_int_equal(clocks[2].offset, 540);
}

TEST(a_contradiction_is_shared_out_and_reported)
{
    InputClock clocks[] = {{0}, {0, .source = 1}};
    const Transit transits[] = {{0, 1, 0, 0}, {0, 1, 2000000, 2000000}, {1, 0, 1000000, 999900}};
    assert_int_equal(align_transits(clocks, 2, transits, 3), 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planted_skews_are_found_to_within_a_latency),
        cmocka_unit_test(so_are_drifts),
        cmocka_unit_test(clocks_that_agree_with_every_message_stay),
        cmocka_unit_test(recordings_of_one_clock_move_together),
        cmocka_unit_test(a_contradiction_is_shared_out_and_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
