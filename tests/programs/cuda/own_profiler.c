/* A profiler inside the program, which uses CUPTI as PyTorch's does. */
#include "stand_in.h"

enum {
    BUFFER_BYTES = 4 << 20,
};

static uint64_t began;

static void ignore(void *own, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
}

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(*size = BUFFER_BYTES);
    *most_records = 0;
}

static void print_records(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used)
{
    CHECK(size == BUFFER_BYTES);
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
        const CUpti_ActivityAPI *call = (const void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            printf("kernel %s\n", ((Kernel *)record)->name);
        else if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME)
            printf("call %d %d\n", call->threadId == (uint32_t)pthread_self(),
                   call->start >= began && call->end <= driver_now());
        else
            printf("record of kind %d\n", record->kind);
    }
    free(buffer);
}

/* Later releases of PyTorch do not subscribe. */
void start_without_subscribing(void)
{
    CHECK(!cuptiActivityRegisterCallbacks(lend, print_records));
    CHECK(!cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CHECK(!cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    began = driver_now();
}

void start(void)
{
    CUpti_SubscriberHandle handle;
    CHECK(!cuptiSubscribe(&handle, ignore, NULL));
    start_without_subscribing();
}

void stop(void)
{
    CHECK(!cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}
