/* What stacks can be weighed by: the one list for exports, call trees and the viewer. */
#pragma once

#include "model/profiles/profile.h"

typedef enum {
    PROFILE_OF_CPU, /* samples, or what stands in for them: each reader chooses */
    PROFILE_OF_OS_CALLS,
    PROFILE_OF_OFF_CPU,
    PROFILE_OF_WALL_CLOCK,
    PROFILE_OF_HEAP, /* these three and the next are in the order of HeapMeasure */
    PROFILE_OF_HEAP_AT_PEAK,
    PROFILE_OF_HEAP_AT_END,
    PROFILE_OF_GPU_MEMORY,
    PROFILE_OF_GPU_MEMORY_AT_PEAK,
    PROFILE_OF_GPU_MEMORY_AT_END,
    PROFILE_OF_SAMPLE_TYPE, /* plus its position in report_sample_types */
} ProfileKind;

/* What a user calls them, in that order, but for the last. */
#define PROFILE_KIND_CHOICES \
    "cpu|os|off-cpu|wall|heap|heap-peak|heap-end|gpu-memory|gpu-memory-peak|gpu-memory-end"

/* For PROFILE_OF_CPU, the samples. */
Profile *profile_of_kind(Report *report, ProfileQuery query, ProfileKind kind);
/* What it is made of, to follow "the report has no". */
const char *profile_kind_contents(ProfileKind kind);
