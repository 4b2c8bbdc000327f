/* The programming interfaces that have a probe and a decoder of their own. */
#pragma once

#include "wire/ring.h"

typedef enum {
    API_OPENMP,
    API_CUDA,
    API_CUDA_LIBRARIES,
    API_MPI,
    API_VULKAN,
    API_OPENGL,
    API_DX12,
    API_WAKES,
    API_IO,
    API_HEAP,
    API_COUNT,
} ApiId;

/* The kind of such a record is RECORD_API plus its ApiId, and `small` says what it is. */
enum {
    API_RECORD_CALL,      /* ApiCallRecord. value: the slot of the function's name */
    API_RECORD_FIRST_OWN, /* each interface numbers the rest for itself */
};

typedef struct {
    RecordHeader header;
    uint64_t end;
    uint32_t id; /* the interface's own, such as a correlation id */
    int32_t result;
} ApiCallRecord;
