/*
 * Lends CUPTI its buffers and gets them back. CUPTI returns a buffer unasked only when it is full,
 * so a thread flushes. A plain flush holds back any buffer with unfinished GPU work in it; a forced
 * one loses that work's times, so it is kept for the very end.
 */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include "probe/cuda/cuda.h"

enum {
    /* CUPTI clears a buffer on the program's thread before using it, so they are small. */
    BUFFER_BYTES = 256 << 10,
    MAX_BUFFERS = 2048,
};

#define POLL_NS MILLISECOND_NS
#define LAST_FLUSH_TIMEOUT_NS (500 * MILLISECOND_NS)
#define DELIVERY_TIMEOUT_NS (200 * MILLISECOND_NS)
#define EXIT_TIMEOUT_NS (5000 * MILLISECOND_NS)
#define IDLE_WAKE_MS 1000

static uint8_t *memory;
/* When each buffer was lent, as a count of loans. 0 while it is free. */
static _Atomic uint64_t loans[MAX_BUFFERS];
static _Atomic uint64_t loan_count, return_count;
static long owner_pid;

static _Atomic bool exiting, flushing_for_the_last_time, finished;
static void (*stop_tracing)(void);

bool buffers_are_ours(void)
{
    return system_call(SYS_getpid) == owner_pid;
}

/* With none left, CUPTI drops records and counts them. */
static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = NULL;
    *size = *most_records = 0;
    uint64_t loan = ++loan_count;
    for (size_t i = 0; i < MAX_BUFFERS && !*buffer; i++) {
        if (!loans[i] && atomic_compare_exchange_strong(&loans[i], &(uint64_t){0}, loan)) {
            *buffer = memory + i * BUFFER_BYTES;
            *size = BUFFER_BYTES;
        }
    }
}

static void count_dropped(void)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS && dropped)
        send_news(CUDA_DROPPED, dropped, NULL);
}

static void take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    if (buffer && buffers_are_ours()) {
        send_activities(buffer, used);
        count_dropped();
    }
    size_t index = ((uintptr_t)buffer - (uintptr_t)memory) / BUFFER_BYTES;
    if (index < MAX_BUFFERS)
        loans[index] = 0;
    return_count++;
}

CuptiResult buffers_register(void)
{
    owner_pid = system_call(SYS_getpid);
    memory = weft_map_memory((size_t)MAX_BUFFERS * BUFFER_BYTES);
    return memory ? cupti.ActivityRegisterCallbacks(lend, take_back) : CUPTI_ERROR_OUT_OF_MEMORY;
}

static size_t count_still_lent(uint64_t last_loan)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        count += loans[i] - 1 < last_loan;
    return count;
}

static bool pause_before(uint64_t deadline)
{
    if (weft_ticks_from_clock() >= deadline)
        return false;
    system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = POLL_NS});
    return true;
}

/* It makes no CUDA call: waiting for the device could deadlock, or break a stream's capture. */
void buffers_collect(uint64_t timeout_ns)
{
    uint64_t last_loan = loan_count, deadline = weft_ticks_from_clock() + timeout_ns;
    while (!finished && cupti.ActivityFlushAll(0) == CUPTI_SUCCESS && count_still_lent(last_loan) &&
           pause_before(deadline))
        ;
}

static void flush_for_the_last_time(void)
{
    flushing_for_the_last_time = true;
    buffers_collect(LAST_FLUSH_TIMEOUT_NS);
    uint64_t last_loan = loan_count;
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    /* CUPTI's own thread may be in the middle of delivering one. */
    uint64_t deadline = weft_ticks_from_clock() + DELIVERY_TIMEOUT_NS;
    while (count_still_lent(last_loan) && pause_before(deadline))
        ;
    count_dropped();
    send_news(CUDA_FLUSHED, count_still_lent(last_loan), NULL);
}

/*
 * The flush is left to our thread, and given up if it gets nowhere: a signal handler may be exiting
 * from inside CUPTI, whose lock is then held for good.
 */
static void await_last_flush(void)
{
    if (!buffers_are_ours())
        return;
    exiting = true;
    uint64_t returned = UINT64_MAX, deadline = 0;
    do {
        if (!flushing_for_the_last_time)
            system_call(SYS_futex, &weft_config->closing, FUTEX_WAKE, INT32_MAX);
        if (returned != return_count) {
            returned = return_count;
            deadline = weft_ticks_from_clock() + EXIT_TIMEOUT_NS;
        }
    } while (!finished && pause_before(deadline));
}

static void flush_without_a_thread(void)
{
    if (buffers_are_ours() && !finished)
        flush_for_the_last_time();
}

static void *flush_now_and_then(void *unused)
{
    system_call(SYS_prctl, PR_SET_NAME, "weft-cuda-flush");
    uint64_t interval = weft_config->cuda.flush_interval_ms, pause = interval ?: IDLE_WAKE_MS;
    const struct timespec timeout = {pause / 1000, pause % 1000 * MILLISECOND_NS};
    while (!finished) {
        system_call(SYS_futex, &weft_config->closing, FUTEX_WAIT, 0, &timeout);
        if (!finished && (exiting || weft_config->closing || !probe_epoch())) {
            flush_for_the_last_time();
            if (!exiting)
                stop_tracing();
            finished = true;
        } else if (!finished && interval) {
            cupti.ActivityFlushAll(0);
        }
    }
    /* If this thread ended, CUPTI's thread destructors would race with its teardown at exit. */
    while (exiting)
        system_call(SYS_nanosleep, &timeout);
    return unused;
}

void flushing_start(void (*stop)(void))
{
    stop_tracing = stop;
    /* The thread inherits the mask, and so never takes a signal meant for the program. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool has_thread = pthread_create(&thread, NULL, flush_now_and_then, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_thread) {
        pthread_detach(thread);
        weft_before_quick_exit = await_last_flush;
    } else {
        send_news(CUDA_NO_FLUSH_THREAD, 0, NULL);
    }
    /* Registered after CUPTI was loaded, so it runs before CUPTI's own destructors. */
    atexit(has_thread ? await_last_flush : flush_without_a_thread);
}

void flushing_abandon(void)
{
    finished = true;
}
