/* Lends CUPTI its buffers and gets them back. */
#include "probe/cuda/cuda.h"

enum {
    /*
     * The least that NVIDIA recommends. CUPTI clears a buffer on the program's thread before it
     * uses it, and takes one for each thread after each flush.
     */
    BUFFER_BYTES = 1 << 20,
    /* More than memory allows: declining a request crashes CUPTI before 12.9. */
    MAX_BUFFERS = 1 << 18,
    BUFFERS_KEPT_MAPPED = 64,
};

typedef struct {
    _Atomic uint64_t loan; /* when it was lent, as a count of loans; 0 while it is free */
    uint8_t *_Atomic memory;
} Buffer;

static Buffer *buffers;
static _Atomic size_t buffer_count; /* that have ever been used */
static _Atomic uint64_t loan_count, return_count;
static long owner_pid;

bool buffers_are_ours(void)
{
    return system_call(SYS_getpid) == owner_pid;
}

static Buffer *take_free_buffer(void)
{
    uint64_t loan = ++loan_count;
    for (size_t i = 0; i < MAX_BUFFERS; i++) {
        if (buffers[i].loan ||
            !atomic_compare_exchange_strong(&buffers[i].loan, &(uint64_t){0}, loan))
            continue;
        for (size_t count = buffer_count;
             count <= i && !atomic_compare_exchange_weak(&buffer_count, &count, i + 1);)
            ;
        return &buffers[i];
    }
    return NULL;
}

static void lend(uint8_t **memory, size_t *size, size_t *most_records)
{
    Buffer *buffer = take_free_buffer();
    if (buffer && !buffer->memory)
        buffer->memory = weft_map_memory(BUFFER_BYTES);
    *memory = buffer ? buffer->memory : NULL;
    *size = *memory ? BUFFER_BYTES : 0;
    *most_records = 0;
    if (buffer && !*memory)
        buffer->loan = 0;
}

void buffers_count_dropped(void)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS && dropped)
        send_news(CUDA_DROPPED, dropped, NULL);
}

static void take_back(void *context, uint32_t stream, uint8_t *memory, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    if (memory && buffers_are_ours()) {
        send_activities(memory, used);
        buffers_count_dropped();
    }
    for (size_t i = 0; memory && i < buffer_count; i++) {
        if (buffers[i].memory != memory)
            continue;
        if (i >= BUFFERS_KEPT_MAPPED)
            weft_unmap_memory(atomic_exchange(&buffers[i].memory, NULL), BUFFER_BYTES);
        buffers[i].loan = 0;
        break;
    }
    return_count++;
}

CuptiResult buffers_register(void)
{
    owner_pid = system_call(SYS_getpid);
    buffers = weft_map_memory(MAX_BUFFERS * sizeof *buffers);
    return buffers ? cupti.ActivityRegisterCallbacks(lend, take_back) : CUPTI_ERROR_OUT_OF_MEMORY;
}

uint64_t buffers_last_loan(void)
{
    return loan_count;
}

uint64_t buffers_returned(void)
{
    return return_count;
}

size_t buffers_still_lent(uint64_t last_loan)
{
    size_t count = 0;
    for (size_t i = 0; i < buffer_count; i++)
        count += buffers[i].loan - 1 < last_loan;
    return count;
}
