/* Extended payloads through NVIDIA's header, and domains to filter. With a path, real NCCL's. */
#include <dlfcn.h>
#include <math.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define SCHEMA(size, ...) schema_of(size, (nvtxPayloadSchemaEntry_t[]){__VA_ARGS__, {0}})
#define DATA(schema, value) (&(nvtxPayloadData_t){schema, sizeof(value), &(value)})

static nvtxDomainHandle_t domain;

static uint64_t schema_of(size_t size, const nvtxPayloadSchemaEntry_t *entries)
{
    nvtxPayloadSchemaAttr_t attributes = {
        NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
            (size ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE : 0),
        .type = size ? NVTX_PAYLOAD_SCHEMA_TYPE_STATIC : NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC,
        .entries = entries, .payloadStaticSize = size};
    return nvtxPayloadSchemaRegister(domain, &attributes);
}

static void mark(const char *name, const nvtxPayloadData_t *data)
{
    nvtxDomainMarkEx(domain, &(nvtxEventAttributes_t){
                                 NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .payloadType = NVTX_PAYLOAD_TYPE_EXT, .reserved0 = 1,
                                 .payload.ullValue = (uintptr_t)data,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name});
}

static void mark_every_type(void)
{
    uint64_t colour = nvtxPayloadEnumRegister(
        domain, &(nvtxPayloadEnumAttr_t){
                    NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                    .entries = (nvtxPayloadEnum_t[]){{"red", 1}, {"blue", 2}, {0}},
                    .sizeOfEnum = sizeof(int)});
    struct {
        int8_t small;
        uint64_t large;
        int colours[2];
        char fixed[4];
        const char *pointed, *wild;
        nvtxStringHandle_t registered;
        int hidden;
        struct Point {
            short x;
            float y;
        } point;
    } all = {-3,
             UINT64_MAX,
             {2, 9},
             "abcd",
             "a \"b\"\n\\",
             (char *)16,
             nvtxDomainRegisterStringA(domain, "kept"),
             5,
             {-7, 0.1f}};
    uint64_t point = SCHEMA(sizeof all.point, {0, TYPE(SHORT), "x"}, {0, TYPE(FLOAT), "y"});
    uint64_t schema = SCHEMA(sizeof all, {0, TYPE(INT8), "small"}, {0, TYPE(UINT64)},
                             {FLAG(ARRAY_FIXED_SIZE), colour, "colours", .arrayOrUnionDetail = 2},
                             {0, TYPE(CSTRING), "fixed", .arrayOrUnionDetail = 4},
                             {0, TYPE(CSTRING), "pointed"}, {FLAG(POINTER), TYPE(CSTRING), "wild"},
                             {0, TYPE(NVTX_REGISTERED_STRING_HANDLE), "handle"},
                             {FLAG(HIDE), TYPE(INT), "hidden"}, {0, point, "point"});
    mark("all", DATA(schema, all));
    mark("short", &(nvtxPayloadData_t){schema, 15, &all});
    mark("unregistered", DATA(12345678, all));
}

static void mark_arrays(void)
{
    static struct {
        int count;
        double numbers[1000];
    } list = {9, {0, -1.5, 1200, 0.001, 1e300, 2.5e-9, 123456.789, 0.9999999999999999, NAN}};
    uint64_t schema =
        SCHEMA(0, {0, TYPE(INT), "count"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(DOUBLE), "numbers"});
    mark("reals", DATA(schema, list));
    list.count = 1000;
    mark("too long", DATA(schema, list));
    list.count = -1;
    mark("false length", DATA(schema, list));
}

static void make_ranges(void)
{
    uint64_t named =
        SCHEMA(0, {FLAG(ARRAY_ZERO_TERMINATED) | FLAG(EVENT_MESSAGE), TYPE(CSTRING), "is"});
    int result = 4;
    uint64_t outcome = SCHEMA(sizeof result, {0, TYPE(INT), "result"});
    nvtxRangePushPayload(domain, DATA(named, "pushed"), 1);
    nvtxRangePopPayload(domain, DATA(outcome, result), 1);
    nvtxRangeId_t id = nvtxRangeStartPayload(domain, DATA(named, "started"), 1);
    nvtxRangeEndPayload(domain, id, DATA(outcome, result), 1);
}

static void use_domains(void)
{
    nvtxNameOsThreadA(gettid(), "named thread");
    const char *names[] = {NULL, "solver", "a,b"};
    for (int i = 0; i < 3; i++) {
        domain = names[i] ? nvtxDomainCreateA(names[i]) : NULL;
        printf("%d", nvtxDomainIsEnabled(domain));
        if (!domain)
            nvtxRangePushA("outer");
        mark(names[i] ?: "default", NULL);
    }
    printf(" %d\n", nvtxRangePop());
}

static void call_nccl(const char *path)
{
    void *nccl = dlopen(path, RTLD_LAZY);
    int (*reduce)(void *, void *, size_t, int, int, void *, void *) = dlsym(nccl, "ncclAllReduce");
    int (*gather)(void *, void *, size_t, int, void *, void *) = dlsym(nccl, "ncclAllGather");
    enum {
        FLOAT32 = 7,
        MAXIMUM = 2
    };
    reduce(NULL, NULL, 1000, FLOAT32, MAXIMUM, NULL, NULL);
    gather(NULL, NULL, 3, FLOAT32, NULL, NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "domains") == 0) {
        use_domains();
    } else if (argc > 1) {
        call_nccl(argv[1]);
    } else {
        domain = nvtxDomainCreateA("payloads");
        mark_every_type();
        mark_arrays();
        make_ranges();
    }
}
