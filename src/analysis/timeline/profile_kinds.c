#include "analysis/timeline/profile_kinds.h"

#include "analysis/waits/elapsed_time.h"
#include "model/profiles/heap.h"
#include "model/profiles/sample_values.h"

static const struct {
    const char *contents;
    Profile *(*make)(Report *report, ProfileQuery query);
} kinds_of_time[PROFILE_OF_HEAP] = {
    [PROFILE_OF_CPU] = {"CPU samples", profile_of_samples},
    [PROFILE_OF_OS_CALLS] = {"OS calls", profile_of_os_calls},
    [PROFILE_OF_OFF_CPU] = {"time off the CPU", profile_of_off_cpu_time},
    [PROFILE_OF_WALL_CLOCK] = {"threads with times", profile_of_wall_time},
};

/* A heap profile of pprof's has two of the three measures. */
static const SampleType *imported_heap(Report *report, ProfileKind kind)
{
    return kind == PROFILE_OF_HEAP          ? report_find_sample_type(report, "alloc_space")
           : kind == PROFILE_OF_HEAP_AT_END ? report_find_sample_type(report, "inuse_space")
                                            : NULL;
}

Profile *profile_of_kind(Report *report, ProfileQuery query, ProfileKind kind)
{
    if (imported_heap(report, kind))
        return profile_of_sample_type(report, query, imported_heap(report, kind));
    if (kind >= PROFILE_OF_SAMPLE_TYPE)
        return profile_of_sample_type(
            report, query,
            &array_index(report_sample_types(report), SampleType, kind - PROFILE_OF_SAMPLE_TYPE));
    if (kind >= PROFILE_OF_GPU_MEMORY)
        return profile_of_heap(report, query, HEAP_OF_GPUS, kind - PROFILE_OF_GPU_MEMORY);
    if (kind >= PROFILE_OF_HEAP)
        return profile_of_heap(report, query, HEAP_OF_PROCESSES, kind - PROFILE_OF_HEAP);
    return kinds_of_time[kind].make(report, query);
}

const char *profile_kind_contents(ProfileKind kind)
{
    return kind >= PROFILE_OF_GPU_MEMORY ? "such GPU memory (recorded by --cuda-memory-usage true)"
           : kind >= PROFILE_OF_HEAP     ? "such heap memory (recorded by -t +heap)"
                                         : kinds_of_time[kind].contents;
}
