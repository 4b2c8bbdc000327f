#include "record/sources/kernel/ring_plan.h"
#include "unit/unit.h"
#include "wire/ring.h"

#define KIB G_GUINT64_CONSTANT(1024)
#define MIB (1024 * KIB)

/* An ordinary user under the kernel's defaults, with 2 GiB for each CPU. */
static RingLimits host(guint cpus, guint own_cpus, guint ranks)
{
    return (RingLimits){.own_cpus = own_cpus,
                        .other_cpus = cpus - own_cpus,
                        .ranks = ranks,
                        .page_bytes = 4 * KIB,
                        .memory_bytes = cpus * 2048 * MIB,
                        .allowance = cpus * 516 * KIB,
                        .lock_limit = 8 * MIB,
                        .io_uring_limit = NO_LOCK_LIMIT};
}

/* Zeros if timers must take over. */
static RingPlan plan_for(const RingLimits *limits)
{
    RingPlan plan;
    return ring_plan(limits, ring_budget(limits), FALSE, &plan) ? plan : (RingPlan){0};
}

/* Charges each rank in turn as the kernel does. Returns what the user as a whole is charged. */
static guint64 map_all_ranks(const RingLimits *limits, const RingPlan *plan)
{
    guint64 bytes = limits->own_cpus * (plan->own + limits->page_bytes) +
                    limits->other_cpus * (plan->other + limits->page_bytes);
    guint64 charged = 0;
    for (guint rank = 0; rank < limits->ranks; rank++) {
        guint64 allowed = MIN(bytes, limits->allowance - charged);
        assert_in_range(bytes - allowed, 0, limits->lock_limit);
        charged += allowed;
    }
    assert_in_range(bytes * limits->ranks, 0, limits->memory_bytes / 16);
    return charged;
}

TEST(a_small_machine_gets_large_rings)
{
    RingLimits limits = host(2, 2, 1);
    assert_int_equal(plan_for(&limits).own, 4 * MIB);
    limits.lock_limit = NO_LOCK_LIMIT;
    assert_int_equal(plan_for(&limits).own, 8 * MIB);
}

TEST(an_ordinary_user_of_256_cpus_gets_whole_stack_copies)
{
    RingLimits limits = host(256, 256, 1);
    for (limits.lock_limit = 64 * KIB; limits.lock_limit <= 8 * MIB; limits.lock_limit *= 2) {
        RingPlan plan = plan_for(&limits);
        assert_int_equal(ring_stack_bytes(plan.own), MAX_STACK_BYTES);
        map_all_ranks(&limits, &plan);
    }
}

TEST(the_last_of_128_ranks_gets_what_the_first_does)
{
    RingLimits limits = host(256, 2, 128);
    RingPlan plan = plan_for(&limits);
    assert_true(ring_is_comfortable(plan.own));
    map_all_ranks(&limits, &plan);
}

TEST(ranks_without_a_limit_leave_the_memory_to_the_program)
{
    RingLimits limits = host(256, 256, 128);
    limits.lock_limit = NO_LOCK_LIMIT;
    RingPlan plan = plan_for(&limits);
    assert_int_equal(ring_stack_bytes(plan.own), MAX_STACK_BYTES);
    map_all_ranks(&limits, &plan);
}

TEST(rings_too_small_for_a_stack_are_left_to_timers)
{
    RingLimits limits = host(256, 256, 128);
    assert_int_equal(plan_for(&limits).own, 0);
}

TEST(any_plan_can_be_mapped_and_leaves_io_uring_its_share)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint planned = 0;
    for (int round = 0; round < 5000; round++) {
        guint cpus = g_rand_int_range(random, 1, 513);
        RingLimits limits = host(cpus, g_rand_int_range(random, 1, (gint32)cpus + 1),
                                 1U << g_rand_int_range(random, 0, 8));
        limits.lock_limit = 64 * KIB << g_rand_int_range(random, 0, 14);
        limits.io_uring_limit = g_rand_boolean(random) ? limits.lock_limit : NO_LOCK_LIMIT;
        RingPlan plan = plan_for(&limits);
        if (!plan.own)
            continue;
        planned++;
        assert_in_range(map_all_ranks(&limits, &plan), 0, limits.io_uring_limit / 4);
        assert_in_range(ring_watermark(plan.own) + ring_stack_bytes(plan.own), 1, plan.own / 4);
    }
    assert_in_range(planned, 1000, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_machine_gets_large_rings),
        cmocka_unit_test(an_ordinary_user_of_256_cpus_gets_whole_stack_copies),
        cmocka_unit_test(the_last_of_128_ranks_gets_what_the_first_does),
        cmocka_unit_test(ranks_without_a_limit_leave_the_memory_to_the_program),
        cmocka_unit_test(rings_too_small_for_a_stack_are_left_to_timers),
        cmocka_unit_test(any_plan_can_be_mapped_and_leaves_io_uring_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
