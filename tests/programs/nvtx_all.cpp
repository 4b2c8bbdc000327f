// Every NVTX call that weft records, through NVIDIA's own headers, which also check weft's copy.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

#include "../../src/probe/nvtx/interface.h"
#include "support.h"

#define SAME(ours, theirs) static_assert((long)(ours) == (long)(theirs), #ours);
#define SAME_FIELD(ours, theirs) \
    SAME(offsetof(InjectionAttributes, ours), offsetof(nvtxEventAttributes_t, theirs))
#define SAME_CORE(name, place) SAME(place, NVTX_CBID_CORE_##name)
#define SAME_DOMAIN(name, place) SAME(place, NVTX_CBID_CORE2_##name)
#ifndef NVTX_NO_IMPL
INJECTION_CORE_FUNCTIONS(SAME_CORE)
INJECTION_DOMAIN_FUNCTIONS(SAME_DOMAIN)
SAME(INJECTION_CALLBACKS_TABLE, NVTX_ETID_CALLBACKS)
SAME(INJECTION_MODULE_CORE, NVTX_CB_MODULE_CORE)
SAME(INJECTION_MODULE_DOMAINS, NVTX_CB_MODULE_CORE2)
SAME(INJECTION_MESSAGE_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED)
SAME(sizeof(InjectionAttributes), sizeof(nvtxEventAttributes_t))
SAME(sizeof(InjectionCallbacks), sizeof(NvtxExportTableCallbacks))
SAME_FIELD(color, color)
SAME_FIELD(payload, payload)
SAME_FIELD(message, message)
#endif

static nvtxEventAttributes_t named(const char *name)
{
    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = name;
    return attributes;
}

#define MARK_PAYLOAD(type, member, value) \
    attributes.payloadType = NVTX_PAYLOAD_TYPE_##type; \
    attributes.payload.member = value; \
    nvtxMarkEx(&attributes);

static void *end_range(void *id)
{
    nvtxNameOsThreadW(gettid(), L"ender");
    nvtxRangeEnd((nvtxRangeId_t)id);
    return NULL;
}

int main()
{
    nvtxMarkA("mark");
    nvtxMarkW(L"wide \u00e9\u20ac\U0001f9f5");
    nvtxMarkA("not \xff UTF-8");
    nvtxEventAttributes_t attributes = named("payload");
    MARK_PAYLOAD(UNSIGNED_INT64, ullValue, 1ULL << 40)
    MARK_PAYLOAD(INT64, llValue, -(1LL << 40))
    MARK_PAYLOAD(DOUBLE, dValue, 0.1)
    MARK_PAYLOAD(UNSIGNED_INT32, uiValue, 4000000000U)
    MARK_PAYLOAD(INT32, iValue, -7)
    MARK_PAYLOAD(FLOAT, fValue, 1.5F)

    nvtxDomainHandle_t domain = nvtxDomainCreateA("physics");
    nvtxDomainNameCategoryA(domain, 3, "solver");
    attributes = named(NULL);
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringW(domain, L"registered");
    attributes.category = 3;
    attributes.colorType = NVTX_COLOR_ARGB;
    attributes.color = 0xff00ff00;

    // Each domain has a stack of its own, so these two ranges overlap without nesting.
    CHECK(nvtxRangePushA("first") == 0);
    CHECK(nvtxDomainRangePushEx(domain, &attributes) == 0);
    CHECK(nvtxRangePop() == 0 && nvtxRangePop() < 0);
    nap(1);
    CHECK(nvtxDomainRangePop(domain) == 0);

    pthread_join(spawn(end_range, (void *)nvtxRangeStartA("across")), NULL);
    if (fork() == 0) {
        nvtxDomainMarkEx(domain, &attributes);
        _exit(0);
    }
    wait(NULL);
    nvtxDomainDestroy(domain);
    nvtxRangeStartW(L"never ended");
    nvtxRangePushW(L"never popped");
    return 0;
}
#endif
