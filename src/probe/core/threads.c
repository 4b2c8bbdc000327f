/* The start and end of each thread, for its stack, the timer sampler, and where perf is refused. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <threads.h>
#include <time.h>

#include "probe/core/core.h"

enum {
    STARTING_THREADS = 4096,
    /* glibc allocates to store a value under any later key. */
    KEYS_WITHOUT_ALLOCATION = 32,
};

typedef void *(*ThreadFunction)(void *);

/* Carries a new thread's function to it. */
typedef struct {
    _Atomic ThreadFunction function;
    void *argument;
    size_t stack_size;
} ThreadStart;

PROBE_TABLE static ThreadStart starts[STARTING_THREADS];
static pthread_key_t exit_key = KEYS_WITHOUT_ALLOCATION;

static bool threads_are_watched(void)
{
    return process_join() && (weft_config->report_threads || weft_config->sample_period_ns);
}

/* /proc forgets a thread at once, so the last word on its times must be its own. */
static void describe_ending_thread(ThreadEndRecord *record)
{
    system_call(SYS_prctl, PR_GET_NAME, record->name);
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/schedstat", O_CLOEXEC);
    /* Reading the clock also brings that file up to date. */
    struct timespec used = {0};
    bool is_timed = system_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used) == 0;
    if (fd >= 0) {
        system_call(SYS_read, fd, record->schedstat, sizeof record->schedstat - 1);
        system_call(SYS_close, fd);
    } else if (is_timed) {
        text_append_number(record->schedstat, (uint64_t)used.tv_sec * 1000000000 + used.tv_nsec);
    }
}

static void report_start(RecordKind kind, ThreadFunction function)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    ThreadStartRecord *record = writer_reserve(writer, sizeof *record);
    if (record) {
        *record = (ThreadStartRecord){record_header(kind, 0, sizeof *record, 0, probe_ticks()),
                                      (uintptr_t)function};
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

static void report_end(void)
{
    Writer *writer = weft_config->report_threads ? writer_enter() : NULL;
    if (!writer)
        return;
    ThreadEndRecord *record = writer_reserve(writer, sizeof *record);
    if (record) {
        *record = (ThreadEndRecord){0};
        describe_ending_thread(record);
        record->header = record_header(RECORD_THREAD_END, 0, sizeof *record, 0, probe_ticks());
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

static void end_thread(void *unused)
{
    (void)unused;
    sampler_stop_thread();
    python_end_thread();
    report_end();
}

static void watch_for_end(void)
{
    static _Atomic bool prepared;
    /* Looked up, since linking to these would keep an older glibc from loading this library. */
    if (!atomic_exchange(&prepared, true))
        NEXT(pthread_key_create)(&exit_key, end_thread);
    if (exit_key < KEYS_WITHOUT_ALLOCATION)
        NEXT(pthread_setspecific)(exit_key, &exit_key);
}

static void begin_thread(ThreadFunction function)
{
    watch_for_end();
    if (weft_config->report_threads)
        report_start(RECORD_THREAD_START, function);
    sampler_start_thread();
}

void threads_begin_process(void)
{
    facts_begin_process();
    if (threads_are_watched())
        begin_thread(NULL);
    python_begin_process();
}

void threads_begin_python(void)
{
    watch_for_end();
    sampler_start_python_thread();
}

__attribute__((destructor)) static void end_process(void)
{
    if (!probe_epoch())
        return;
    facts_end_process();
    report_end();
}

void (*_Atomic weft_before_quick_exit)(void);

/* How forked workers usually end. */
void *before_exit(void)
{
    if (weft_before_quick_exit)
        weft_before_quick_exit();
    end_process();
    return NEXT_ADDRESS(_exit);
}
ARCH_DEFINE_FORWARDER(_exit, before_exit)
ARCH_DEFINE_FORWARDER(_Exit, before_exit)

static void *run_thread(void *data)
{
    ThreadStart *start = data;
    void *argument = start->argument;
    stack_begin_thread(start->stack_size,
                       arch_strip_signature((uintptr_t)__builtin_return_address(0)),
                       (uintptr_t)__builtin_dwarf_cfa());
    ThreadFunction function = atomic_exchange(&start->function, NULL);
    if (threads_are_watched())
        begin_thread(function);
    sampler_restore_handler();
    return function(argument);
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t size = 0;
    if (attributes || NEXT(pthread_attr_init)(&defaults) == 0)
        NEXT(pthread_attr_getstacksize)(attributes ? attributes : &defaults, &size);
    return size;
}

static ThreadStart *claim_start(ThreadFunction function, void *argument,
                                const pthread_attr_t *attributes)
{
    for (size_t i = 0; i < STARTING_THREADS && process_join(); i++) {
        ThreadFunction none = NULL;
        if (atomic_compare_exchange_strong(&starts[i].function, &none, function)) {
            starts[i].argument = argument;
            starts[i].stack_size = stack_size_of(attributes);
            return &starts[i];
        }
    }
    return NULL;
}

/* Where the kernel tells of the thread, its creator says this, which spares it a ring of its own.
 */
static void finish_start(ThreadStart *start, ThreadFunction function, bool was_created)
{
    if (start && !was_created)
        start->function = NULL;
    else if (start && !weft_config->report_threads)
        report_start(RECORD_THREAD_CREATED, function);
}

int core_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        ThreadFunction function, void *argument)
{
    ThreadStart *start = claim_start(function, argument, attributes);
    int failure = NEXT(pthread_create)(thread, attributes, start ? run_thread : function,
                                       start ? start : argument);
    finish_start(start, function, !failure);
    return failure;
}

/* The function returns an int where the other returns a pointer, in the same register. */
INTERPOSE(int, thrd_create, (thrd_t * thread, ThreadFunction function, void *argument))
{
    int (*next)(thrd_t *, ThreadFunction, void *) = NEXT_ADDRESS(thrd_create);
    ThreadStart *start = claim_start(function, argument, NULL);
    int outcome = next(thread, start ? run_thread : function, start ? start : argument);
    finish_start(start, function, outcome == thrd_success);
    return outcome;
}
