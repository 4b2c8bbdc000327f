/* The records of API_CUDA and API_CUDA_LIBRARIES. */
#pragma once

#include "wire/apis.h"
#include "wire/cupti.h"

enum {
    /*
     * value: a size. That much of a CuptiActivity follows, then the text that it points to. Its
     * times are nanoseconds of CLOCK_REALTIME, or under WSL of CLOCK_MONOTONIC_RAW.
     */
    CUDA_RECORD_ACTIVITY = API_RECORD_FIRST_OWN,
    CUDA_RECORD_CALL,        /* CudaCallRecord. value: the slot of the function's name */
    CUDA_RECORD_GRAPH_RUN,   /* CudaGraphRunRecord. value: the graph, or 0 if unknown */
    CUDA_RECORD_GRAPH_EVENT, /* CudaGraphEventRecord. value: CudaGraphEvent */
    CUDA_RECORD_NEWS,        /* value: CudaNews. A 64-bit number and a text follow */
};

/* A stack may follow. A threadId of 0 stands for the ring's thread. */
typedef struct {
    RecordHeader header;
    CuptiAPI call;
} CudaCallRecord;

typedef struct {
    RecordHeader header;
    CuptiGraphTrace run;
} CudaGraphRunRecord;

typedef enum {
    CUDA_GRAPH_CREATED,
    CUDA_GRAPH_CLONED,
    CUDA_GRAPH_INSTANTIATED,
    CUDA_GRAPH_NODE_CREATED,
    CUDA_GRAPH_EVENT_COUNT,
} CudaGraphEvent;

/* Ids that do not apply are 0. */
typedef struct {
    RecordHeader header;
    uint64_t node, original_node;
    uint32_t graph, original_graph, executable;
} CudaGraphEventRecord;

typedef enum {
    CUDA_BEGAN,   /* CUPTI's version and path */
    CUDA_FLUSHED, /* for the last time. The number of buffers that CUPTI did not give back */
    CUDA_DROPPED, /* the number of records */
    CUDA_DAMAGED_BUFFER,
    CUDA_NO_CUPTI,
    CUDA_CUPTI_UNLOADABLE, /* the loader's message */
    CUDA_CUPTI_UNKNOWN,    /* its version and path */
    CUDA_CUPTI_TAKEN,
    CUDA_CUPTI_FAILED,  /* its path and its message */
    CUDA_CUPTI_GAVE_UP, /* its message */
    CUDA_PART_REFUSED,  /* what is missing, and CUPTI's message */
    CUDA_NO_MIGRATIONS, /* CUPTI's message */
    CUDA_NO_FLUSH_THREAD,
    CUDA_HANDED_OVER, /* to the program's own profiler, from the record's time on */
    CUDA_COLLECTED,   /* the value of SessionConfig.flush_requests that it has flushed for */
    CUDA_NEWS_COUNT,
} CudaNews;

/* An API_RECORD_CALL of API_CUDA_LIBRARIES has one of these as its id. */
typedef enum {
    LIBRARY_CUBLAS,
    LIBRARY_CUDNN,
    LIBRARY_NCCL,
    LIBRARY_COUNT,
} CudaLibrary;

/* For NCCL, these follow the ApiCallRecord. */
typedef struct {
    int64_t bytes; /* -1 if the call moves nothing */
    uint64_t communicator;
    int32_t peer; /* -1 if it has none */
    uint32_t has_result;
} NcclDetails;
