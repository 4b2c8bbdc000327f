/* What the --cuda flags ask of the CUDA probe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    CUDA_CALL_KERNEL,
    CUDA_CALL_MEMORY,
    CUDA_CALL_SYNC,
    CUDA_CALL_OTHER,
    CUDA_CALL_GROUP_COUNT,
} CudaCallGroup;

typedef struct {
    bool is_traced;             /* an outer weft may have left the probe in the environment */
    uint64_t flush_interval_ms; /* 0 waits for buffers to fill */
    struct {
        bool wanted;
        uint64_t threshold_ns;
    } backtraces[CUDA_CALL_GROUP_COUNT];
    bool all_calls;
    bool graph_nodes;
    bool memory_usage;
    bool cpu_page_faults;
    bool gpu_page_faults;
    bool context_switches;
} CudaConfig;
