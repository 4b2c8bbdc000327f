/*
 * The stand-in CUPTI. The real one, REAL_CUPTI, walks its buffers and names its functions, which
 * needs no device. STAND_IN_ variables make it fail in the ways that the real one can.
 */
#include <dlfcn.h>

#include "stand_in.h"

enum {
    MAX_IDS = 1024,
    MAX_BUFFERS = 4096,
    MAX_UNFINISHED = 4096,
};

#define REAL(name) \
    ({ \
        static __typeof__(&name) _Atomic real; \
        real = real ?: dlsym(dlopen(REAL_CUPTI, RTLD_LAZY), #name); \
        real; \
    })

typedef struct {
    uint8_t *memory;
    size_t size, used;
    uint64_t finish; /* of the last GPU work in it */
    uint64_t *ends[MAX_UNFINISHED];
    size_t end_count;
} Buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Buffer *buffers[MAX_BUFFERS]; /* the last is being filled */
static size_t buffer_count;
static _Atomic size_t dropped;

static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc return_buffer;
static CUpti_TimestampCallbackFunc clock_of_tool;
static int uses_system_thread_ids, skips_unfinished_queries;
static _Atomic char kinds[64], counters[16], callbacks[8][MAX_IDS];

static long setting(const char *name)
{
    return getenv(name) ? atol(getenv(name)) : 0;
}

/* The faults in each version's release notes are here too, and happen every time. */
static long version(void)
{
    static _Atomic long known;
    return known = known ?: setting("STAND_IN_VERSION") ?: CUPTI_API_VERSION;
}

static uint64_t now(void)
{
    static _Atomic int clock = -1;
    if (clock < 0)
        clock = setting("STAND_IN_WSL") ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME;
    struct timespec date;
    clock_gettime(clock, &date);
    return clock_of_tool ? clock_of_tool() : date.tv_sec * 1000000000ULL + date.tv_nsec;
}

static uint32_t thread_id(void)
{
    return uses_system_thread_ids ? (uint32_t)gettid() : (uint32_t)pthread_self();
}

static int is_enabled(CUpti_ActivityKind kind)
{
    return kinds[kind];
}

static void hand_over(Buffer *buffer)
{
    for (size_t i = 0; i < buffer->end_count; i++) {
        if (*buffer->ends[i] > now())
            buffer->ends[i][-1] = buffer->ends[i][0] = 0;
    }
    if (!setting("STAND_IN_KEEPS_BUFFERS"))
        return_buffer(NULL, 0, buffer->memory, buffer->size, buffer->used);
    free(buffer);
}

/* A plain flush keeps every buffer in which some work has not finished. */
static void deliver(int forced, int full_ones_only)
{
    size_t kept = 0;
    for (size_t i = 0; i < buffer_count; i++) {
        if (forced || (buffers[i]->finish <= now() && !(full_ones_only && i + 1 == buffer_count)))
            hand_over(buffers[i]);
        else
            buffers[kept++] = buffers[i];
    }
    buffer_count = kept;
}

static Buffer *buffer_with_room(size_t size)
{
    Buffer *buffer = buffer_count ? buffers[buffer_count - 1] : NULL;
    if (buffer && buffer->used + size <= buffer->size && buffer->end_count < MAX_UNFINISHED)
        return buffer;
    size_t most_records = 0;
    buffer = calloc(1, sizeof *buffer);
    request_buffer(&buffer->memory, &buffer->size, &most_records);
    CHECK(buffer->memory || version() >= 27);
    if (!buffer->memory) {
        free(buffer);
        return NULL;
    }
    CHECK((uintptr_t)buffer->memory % ACTIVITY_RECORD_ALIGNMENT == 0 && buffer_count < MAX_BUFFERS);
    CHECK(buffer->size >= 1 << 20 && buffer->size <= 10 << 20);
    memset(buffer->memory, 0, buffer->size);
    buffers[buffer_count++] = buffer;
    deliver(0, 1);
    return buffer;
}

static void emit(const void *record, size_t size, const void *end)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    if (!kinds[kind] || (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
                         !counters[((const UnifiedMemoryCounter *)record)->counterKind]))
        return;
#if CUPTI_API_VERSION >= 26
    if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION && skips_unfinished_queries &&
        ((const Synchronization *)record)->returnValue)
        return;
#endif
    CHECK(kind != CUPTI_ACTIVITY_KIND_GRAPH_TRACE || version() >= 24);
    pthread_mutex_lock(&lock);
    /* As a signal handler would. */
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET && setting("STAND_IN_EXITS_AT_MEMSET"))
        exit(7);
    Buffer *buffer = buffer_with_room(size);
    if (buffer) {
        uint8_t *place = memcpy(buffer->memory + buffer->used, record, size);
        buffer->used += size;
        if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && clock_of_tool && version() >= 24 &&
            version() < 130100)
            ((Kernel *)place)->start = ((Kernel *)place)->end = 0;
        if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD && ((Overhead *)place)->objectKind) {
            ((Overhead *)place)->objectId.pt.processId = getpid();
            ((Overhead *)place)->objectId.pt.threadId =
                version() < 22 ? (uint32_t)pthread_self() : thread_id();
        }
        uint64_t *own_end = end ? (void *)(place + ((char *)end - (char *)record)) : NULL;
        if (own_end && *own_end > now()) {
            buffer->ends[buffer->end_count++] = own_end;
            buffer->finish = *own_end > buffer->finish ? *own_end : buffer->finish;
        }
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
}

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (subscriber && callbacks[domain][id])
        subscriber(NULL, domain, id, data);
    /* Keeps this frame in the stack. */
    __asm__ volatile("");
}

static CUpti_CallbackId id_of(CUpti_CallbackDomain domain, const char *wanted)
{
    static __thread struct {
        const char *name;
        CUpti_CallbackId id;
    } last;
    if (last.name && strcmp(last.name, wanted) == 0)
        return last.id;
    for (last.id = 1; last.id < MAX_IDS; last.id++) {
        if (cuptiGetCallbackName(domain, last.id, &last.name) == CUPTI_SUCCESS &&
            strcmp(last.name, wanted) == 0)
            return last.id;
    }
    fprintf(stderr, "CUPTI has no %s\n", wanted);
    _exit(99);
}

static const Tool self = {now, thread_id, is_enabled, emit, call_back, id_of};

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *own)
{
    CHECK(!own);
    if (CUPTI_API_VERSION > (setting("STAND_IN_NEWEST_THAT_WORKS") ?: CUPTI_API_VERSION))
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (subscriber)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    tool = &self;
    dropped = setting("STAND_IN_DROPPED");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    CHECK(handle == (CUpti_SubscriberHandle)&subscriber);
    subscriber = NULL;
    memset((void *)callbacks, 0, sizeof callbacks);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (handle != (CUpti_SubscriberHandle)&subscriber || domain >= CUPTI_CB_DOMAIN_SIZE ||
        id >= MAX_IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    callbacks[domain][id] = (char)enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    CHECK(!kinds[CUPTI_ACTIVITY_KIND_RUNTIME] && !kinds[CUPTI_ACTIVITY_KIND_DRIVER]);
    uses_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    if (!clock)
        return CUPTI_ERROR_INVALID_PARAMETER;
    clock_of_tool = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    request_buffer = request;
    return_buffer = complete;
    tool = &self;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *list,
                                           uint32_t count)
{
    if (!driver_has_started)
        return CUPTI_ERROR_NOT_INITIALIZED;
    for (uint32_t i = 0; i < count; i++)
        counters[list[i].kind] = (char)list[i].enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    CHECK(request_buffer);
    if (kind == setting("STAND_IN_REFUSED_KIND"))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    kinds[kind] = 1;
    return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 26
CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t enable)
{
    skips_unfinished_queries = !enable;
    return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    while (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && version() == 130000)
        pthread_mutex_lock(&lock);
    kinds[kind] = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&lock);
    deliver(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, 0);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    CHECK(!context && !stream);
    *count = __atomic_exchange_n((size_t *)&dropped, 0, __ATOMIC_SEQ_CST);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = setting("STAND_IN_VERSION");
    return *version ? CUPTI_SUCCESS : REAL(cuptiGetVersion)(version);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    return REAL(cuptiActivityGetNextRecord)(buffer, used, record);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    return REAL(cuptiGetResultString)(result, text);
}

#define ID_IS_HANDLE(name, Handle, Id) \
    CUptiResult name(Handle handle, Id *id) \
    { \
        *id = (Id)(uintptr_t)handle; \
        return CUPTI_SUCCESS; \
    }
ID_IS_HANDLE(cuptiGetGraphId, CUgraph, uint32_t)
ID_IS_HANDLE(cuptiGetGraphNodeId, CUgraphNode, uint64_t)
#if CUPTI_API_VERSION >= 21
ID_IS_HANDLE(cuptiGetGraphExecId, CUgraphExec, uint32_t)
#endif
