/*
 * The functions of GCC's runtime that LLVM's has too. Those for offloading are left out, since
 * LLVM's do nothing, as are those that it has under another interface, such as omp_fulfill_event.
 */
#pragma once

/* clang-format off */
/* GOMP_NAME, whose first argument is the body of a region. */
#define REGION_STARTS(X) \
    X(parallel) X(parallel_loop_dynamic) X(parallel_loop_dynamic_start) X(parallel_loop_guided) \
    X(parallel_loop_guided_start) X(parallel_loop_maybe_nonmonotonic_runtime) \
    X(parallel_loop_nonmonotonic_dynamic) X(parallel_loop_nonmonotonic_guided) \
    X(parallel_loop_nonmonotonic_runtime) X(parallel_loop_runtime) X(parallel_loop_runtime_start) \
    X(parallel_loop_static) X(parallel_loop_static_start) X(parallel_reductions) \
    X(parallel_sections) X(parallel_sections_start) X(parallel_start)

/* GOMP_loop_ull_NAME_start. These and the next are those that workarounds.c stands in for. */
#define UNSIGNED_LOOPS(X) \
    X(dynamic, DYNAMIC) X(guided, GUIDED) X(maybe_nonmonotonic_runtime, RUNTIME) \
    X(nonmonotonic_dynamic, DYNAMIC) X(nonmonotonic_guided, GUIDED) \
    X(nonmonotonic_runtime, RUNTIME) X(ordered_dynamic, ORDERED + DYNAMIC) \
    X(ordered_guided, ORDERED + GUIDED) X(ordered_runtime, ORDERED + RUNTIME) \
    X(ordered_static, ORDERED + STATIC) X(runtime, RUNTIME) X(static, STATIC)

#define TASK_STARTS(X) X(task) X(taskloop) X(taskloop_ull)

/*
 * GOMP_NAME, at which LLVM's runtime may abort or hang: for `scan`, conditional `lastprivate`, and
 * a loop with `ordered depend` that is empty or has a 64-bit unsigned counter.
 */
#define UNSAFE_CONSTRUCTS(X) \
    X(loop_doacross_dynamic_start) X(loop_doacross_guided_start) X(loop_doacross_runtime_start) \
    X(loop_doacross_start) X(loop_doacross_static_start) X(loop_ordered_start) X(loop_start) \
    X(loop_ull_doacross_dynamic_start) X(loop_ull_doacross_guided_start) \
    X(loop_ull_doacross_runtime_start) X(loop_ull_doacross_start) \
    X(loop_ull_doacross_static_start) X(loop_ull_ordered_start) X(loop_ull_start) \
    X(sections2_start)

/* The other GOMP_NAME. */
#define CONSTRUCTS(X) \
    X(alloc) X(atomic_end) X(atomic_start) X(barrier) X(barrier_cancel) X(cancel) \
    X(cancellation_point) X(critical_end) X(critical_name_end) X(critical_name_start) \
    X(critical_start) X(doacross_post) X(doacross_ull_post) X(doacross_ull_wait) X(doacross_wait) \
    X(free) X(loop_dynamic_next) X(loop_dynamic_start) X(loop_end) X(loop_end_cancel) \
    X(loop_end_nowait) X(loop_guided_next) X(loop_guided_start) \
    X(loop_maybe_nonmonotonic_runtime_next) X(loop_maybe_nonmonotonic_runtime_start) \
    X(loop_nonmonotonic_dynamic_next) X(loop_nonmonotonic_dynamic_start) \
    X(loop_nonmonotonic_guided_next) X(loop_nonmonotonic_guided_start) \
    X(loop_nonmonotonic_runtime_next) X(loop_nonmonotonic_runtime_start) \
    X(loop_ordered_dynamic_next) X(loop_ordered_dynamic_start) X(loop_ordered_guided_next) \
    X(loop_ordered_guided_start) X(loop_ordered_runtime_next) X(loop_ordered_runtime_start) \
    X(loop_ordered_static_next) X(loop_ordered_static_start) X(loop_runtime_next) \
    X(loop_runtime_start) X(loop_static_next) X(loop_static_start) X(loop_ull_dynamic_next) \
    X(loop_ull_guided_next) X(loop_ull_maybe_nonmonotonic_runtime_next) \
    X(loop_ull_nonmonotonic_dynamic_next) X(loop_ull_nonmonotonic_guided_next) \
    X(loop_ull_nonmonotonic_runtime_next) X(loop_ull_ordered_dynamic_next) \
    X(loop_ull_ordered_guided_next) X(loop_ull_ordered_runtime_next) \
    X(loop_ull_ordered_static_next) X(loop_ull_runtime_next) X(loop_ull_static_next) \
    X(ordered_end) X(ordered_start) X(parallel_end) X(sections_end) X(sections_end_cancel) \
    X(sections_end_nowait) X(sections_next) X(sections_start) X(single_copy_end) \
    X(single_copy_start) X(single_start) X(task_reduction_remap) X(taskgroup_end) \
    X(taskgroup_reduction_register) X(taskgroup_reduction_unregister) X(taskgroup_start) \
    X(taskwait) X(taskwait_depend) X(taskyield) X(teams_reg) \
    X(workshare_task_reduction_unregister)

/* omp_NAME, and omp_NAME_ for Fortran. */
#define ROUTINES(X) \
    X(capture_affinity) X(destroy_lock) X(destroy_nest_lock) X(display_affinity) \
    X(get_active_level) X(get_affinity_format) X(get_ancestor_thread_num) X(get_cancellation) \
    X(get_default_device) X(get_dynamic) X(get_initial_device) X(get_level) \
    X(get_max_active_levels) X(get_max_task_priority) X(get_max_threads) X(get_nested) \
    X(get_num_devices) X(get_num_places) X(get_num_procs) X(get_num_teams) X(get_num_threads) \
    X(get_partition_num_places) X(get_partition_place_nums) X(get_place_num) \
    X(get_place_num_procs) X(get_place_proc_ids) X(get_proc_bind) X(get_schedule) X(get_team_num) \
    X(get_team_size) X(get_thread_limit) X(get_thread_num) X(get_wtick) X(get_wtime) X(in_final) \
    X(in_parallel) X(init_lock) X(init_nest_lock) X(is_initial_device) X(pause_resource) \
    X(pause_resource_all) X(set_affinity_format) X(set_default_device) X(set_dynamic) X(set_lock) \
    X(set_max_active_levels) X(set_nest_lock) X(set_nested) X(set_num_threads) X(set_schedule) \
    X(test_lock) X(test_nest_lock) X(unset_lock) X(unset_nest_lock)

#define GOMP_ENTRY(name) ENTRY(GOMP_##name)
#define UNSIGNED_LOOP_ENTRY(name, schedule) ENTRY(GOMP_loop_ull_##name##_start)
#define ROUTINE_ENTRIES(name) ENTRY(omp_##name) ENTRY(omp_##name##_)
#define SAFE_ENTRIES \
    REGION_STARTS(GOMP_ENTRY) UNSIGNED_LOOPS(UNSIGNED_LOOP_ENTRY) TASK_STARTS(GOMP_ENTRY) \
    CONSTRUCTS(GOMP_ENTRY) ROUTINES(ROUTINE_ENTRIES)
/* LLVM's own, which workarounds.c calls. */
#define LLVM_ENTRIES ENTRY(__kmpc_dispatch_init_8u) ENTRY(__kmpc_global_thread_num)

#define ENTRY(name) ENTRY_##name,
typedef enum {
    SAFE_ENTRIES
    END_OF_SAFE_ENTRIES,
    UNSAFE_CONSTRUCTS(GOMP_ENTRY)
    LLVM_ENTRIES
    ENTRY_COUNT
} Entry;
#undef ENTRY
/* clang-format on */
