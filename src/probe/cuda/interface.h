/* CUPTI's functions and callbacks, as far as weft uses them. Tested like wire/cupti.h. */
#pragma once

#include "wire/cupti.h"

enum {
    CUPTI_SUCCESS = 0,
    CUPTI_ERROR_OUT_OF_MEMORY = 8,
    CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
    CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,

    CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1,
    CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT = 0,
    CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM = 1,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE = 1,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES = 2,

    CUPTI_API_ENTER = 0,
    CUPTI_CB_DOMAIN_DRIVER_API = 1,
    CUPTI_CB_DOMAIN_RUNTIME_API = 2,
    CUPTI_CB_DOMAIN_RESOURCE = 3,
    CUPTI_CB_DOMAIN_STATE = 6,        /* from 12.2 */
    CUPTI_CBID_STATE_FATAL_ERROR = 1, /* from 12.2 */
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED = 1,
    CUPTI_CBID_RESOURCE_CU_INIT_FINISHED = 5,
    CUPTI_CBID_RESOURCE_GRAPH_CREATED = 9,
    CUPTI_CBID_RESOURCE_GRAPH_CLONED = 11,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED = 13,
    CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED = 18,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED = 20,
};

typedef struct {
    uint32_t callbackSite;
    const char *functionName;
    const void *functionParams;
    const uint32_t *functionReturnValue;
    const char *symbolName;
    void *context;
    uint32_t contextUid;
    uint64_t *correlationData;
    uint32_t correlationId;
} CuptiCallbackData;

typedef struct {
    void *context, *resourceHandle, *resourceDescriptor;
} CuptiResourceData;

typedef struct {
    void *graph, *originalGraph, *node, *originalNode;
    uint32_t nodeType;
    void *dependency, *graphExec;
} CuptiGraphData;

typedef struct {
    uint32_t result;
    const char *message;
} StateNotification;

typedef struct {
    _Alignas(8) uint32_t scope;
    uint32_t kind, deviceId, enable;
} CuptiUnifiedMemoryCounterConfig;

typedef int CuptiResult;
typedef void CuptiCallback(void *own, uint32_t domain, uint32_t id, const void *data);
typedef void BufferRequest(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void BufferReturn(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used);

/* F(name after "cupti", parameters). All return a CuptiResult. */
/* clang-format off */
#define REQUIRED_FUNCTIONS(F) \
    F(GetVersion, (uint32_t *version)) \
    F(GetResultString, (CuptiResult result, const char **text)) \
    F(GetCallbackName, (uint32_t domain, uint32_t id, const char **name)) \
    F(GetGraphId, (void *graph, uint32_t *id)) \
    F(GetGraphNodeId, (void *node, uint64_t *id)) \
    F(Subscribe, (void **subscriber, CuptiCallback *callback, void *own)) \
    F(Unsubscribe, (void *subscriber)) \
    F(EnableCallback, (uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)) \
    F(SetThreadIdType, (uint32_t type)) \
    F(ActivityRegisterCallbacks, (BufferRequest *request, BufferReturn *complete)) \
    F(ActivityConfigureUnifiedMemoryCounter, (CuptiUnifiedMemoryCounterConfig *list, uint32_t count)) \
    F(ActivityEnable, (uint32_t kind)) \
    F(ActivityDisable, (uint32_t kind)) \
    F(ActivityFlushAll, (uint32_t flags)) \
    F(ActivityGetNextRecord, (uint8_t *buffer, size_t used, CuptiActivity **record)) \
    F(ActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *count))

/* Early versions of CUDA 12 lack these. */
#define OPTIONAL_FUNCTIONS(F) \
    F(GetGraphExecId, (void *executable, uint32_t *id)) \
    F(ActivityEnableAllSyncRecords, (uint8_t enable)) \
    F(ActivityEnableRuntimeApi, (uint32_t id, uint8_t enable)) \
    F(ActivityEnableDriverApi, (uint32_t id, uint8_t enable))
/* clang-format on */
