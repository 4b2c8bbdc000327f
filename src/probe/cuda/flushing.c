/*
 * CUPTI returns a buffer unasked only when it is full, so a thread flushes. A plain flush holds
 * back any buffer with unfinished GPU work in it; a forced one loses that work's times, so it is
 * kept for the very end.
 */
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "probe/cuda/cuda.h"

#define POLL_NS MILLISECOND_NS
#define LAST_FLUSH_TIMEOUT_NS (500 * MILLISECOND_NS)
#define REPORT_FLUSH_TIMEOUT_NS (200 * MILLISECOND_NS)
#define DELIVERY_TIMEOUT_NS (200 * MILLISECOND_NS)
#define EXIT_TIMEOUT_NS (5000 * MILLISECOND_NS)
#define IDLE_WAKE_MS 1000

static _Atomic bool has_thread, exiting, giving_way, flushing_for_the_last_time, finished;
static void (*stop_tracing)(void);

static bool pause_before(uint64_t deadline)
{
    if (weft_ticks_from_clock() >= deadline)
        return false;
    system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = POLL_NS});
    return true;
}

/* It makes no CUDA call: waiting for the device could deadlock, or break a stream's capture. */
void flushing_collect(uint64_t timeout_ns)
{
    uint64_t last_loan = buffers_last_loan(), deadline = weft_ticks_from_clock() + timeout_ns;
    while (!finished && cupti.ActivityFlushAll(0) == CUPTI_SUCCESS &&
           buffers_still_lent(last_loan) && pause_before(deadline))
        ;
}

/* Returns how many buffers CUPTI kept all the same. */
static size_t flush_by_force(void)
{
    uint64_t last_loan = buffers_last_loan();
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    /* CUPTI's own thread may be in the middle of delivering one. */
    uint64_t deadline = weft_ticks_from_clock() + DELIVERY_TIMEOUT_NS;
    while (buffers_still_lent(last_loan) && pause_before(deadline))
        ;
    return buffers_still_lent(last_loan);
}

static void flush_for_the_last_time(void)
{
    flushing_for_the_last_time = true;
    flushing_collect(LAST_FLUSH_TIMEOUT_NS);
    size_t kept = flush_by_force();
    buffers_count_dropped();
    send_news(CUDA_FLUSHED, kept, NULL);
    /* Kept buffers mean that a profiler took over unseen, and now relies on the activities. */
    if (giving_way || (!exiting && !kept))
        stop_tracing();
    finished = true;
}

/*
 * The flush is left to our thread, and given up if it gets nowhere: a signal handler may be exiting
 * from inside CUPTI, whose lock is then held for good.
 */
static void await_last_flush(void)
{
    if (!has_thread && !finished)
        flush_for_the_last_time();
    uint64_t returned = UINT64_MAX, deadline = 0;
    do {
        if (!flushing_for_the_last_time)
            system_call(SYS_futex, &weft_config->closing, FUTEX_WAKE, INT32_MAX);
        if (returned != buffers_returned()) {
            returned = buffers_returned();
            deadline = weft_ticks_from_clock() + EXIT_TIMEOUT_NS;
        }
    } while (!finished && pause_before(deadline));
}

static void flush_at_exit(void)
{
    if (!buffers_are_ours())
        return;
    exiting = true;
    await_last_flush();
}

void flushing_give_way(void)
{
    giving_way = true;
    await_last_flush();
}

void flushing_reclaim(void)
{
    if (buffers_still_lent(buffers_last_loan()))
        flush_by_force();
}

static void flush_for_report(uint32_t request)
{
    flushing_collect(REPORT_FLUSH_TIMEOUT_NS);
    send_news(CUDA_COLLECTED, request, NULL);
}

static void *flush_now_and_then(void *unused)
{
    system_call(SYS_prctl, PR_SET_NAME, "weft-cuda-flush");
    /* A flush can crash the first release of 13.0, so there it is done no more than it must be. */
    uint64_t interval =
        cupti.version == VERSION_OF_CUDA_13_0 ? 0 : weft_config->cuda.flush_interval_ms;
    uint64_t pause = interval ?: IDLE_WAKE_MS;
    const struct timespec timeout = {pause / 1000, pause % 1000 * MILLISECOND_NS};
    for (uint32_t answered = 0; !finished;) {
        system_call(SYS_futex, &weft_config->closing, FUTEX_WAIT, 0, &timeout);
        if (!finished && (exiting || giving_way || weft_config->closing || !probe_epoch()))
            flush_for_the_last_time();
        else if (!finished && answered != weft_config->flush_requests)
            flush_for_report(answered = weft_config->flush_requests);
        else if (!finished && interval)
            cupti.ActivityFlushAll(0);
    }
    /* If this thread ended, CUPTI's thread destructors would race with its teardown. */
    while (exiting || giving_way)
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
    has_thread = pthread_create(&thread, NULL, flush_now_and_then, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_thread) {
        pthread_detach(thread);
        weft_before_quick_exit = flush_at_exit;
    } else {
        send_news(CUDA_NO_FLUSH_THREAD, 0, NULL);
    }
    /* Registered after CUPTI was loaded, so it runs before CUPTI's own destructors. */
    atexit(flush_at_exit);
}

void flushing_abandon(void)
{
    finished = true;
}
