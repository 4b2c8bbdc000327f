/* A process's part in the recording: joining it, joining again after a fork, and leaving. */
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "probe/core/environment.h"
#include "wire/process_facts.h"

enum {
    EDGE_WAITS = 10000,
    EDGE_WAIT_NS = 100000,
    SWITCH_WAITS = 30000,
};

/* On a page that the kernel wipes in a child, which catches forks that run no handlers. */
typedef struct {
    _Atomic uint32_t epoch;
    _Atomic bool tried;
} ProcessState;

static ProcessState before_first_use;
static ProcessState *_Atomic state = &before_first_use;

_Atomic uint32_t *weft_epoch = &before_first_use.epoch;
const SessionConfig *weft_config;
SessionControl *session;
WaiterSlot *weft_waiters;
PeerTables *weft_peers;
const _Atomic uint32_t *weft_capture_edges;
static const _Atomic uint64_t always_on = SWITCHED_ON;
const _Atomic uint64_t *weft_off_since = &always_on;
struct ProbeProcess weft_process;
ArenaHeader *arena;

char session_entry[sizeof SESSION_VARIABLE + sizeof(struct sockaddr_un)];
uint32_t inherited_filters;
_Atomic bool process_is_stopped;
bool forks_go_unnoticed;

static bool find_recorder(void)
{
    const char *entry = environment_find(environ, SESSION_VARIABLE "=");
    if (entry && text_length(entry, sizeof session_entry) < sizeof session_entry &&
        text_contains(entry, "/"))
        text_append(session_entry, entry);
    return *session_entry;
}

/*
 * A launcher that bypasses libc, as Go's does, may have added a filter and passed weft's variables
 * on. Below a static program, then, the first system calls are those that the loader has just made.
 */
static bool is_safe_to_join(void)
{
    const char *approved = environment_find(environ, FILTERS_VARIABLE "=");
    if (approved || system_call(SYS_prctl, PR_GET_SECCOMP) != 0)
        inherited_filters = loadable_filter_count();
    if (inherited_filters > (approved ? text_number(approved + sizeof FILTERS_VARIABLE) : 0) ||
        text_contains(environment_find(environ, PRELOAD) ?: "", "/vgpreload_"))
        return false;
    mapping_allowance = loadable_memory_allowance();
    return mapping_allowance >= LEAST_MAPPED_BYTES;
}

static bool create_state(void)
{
    ProcessState *page = weft_map_memory(sizeof *page);
    if (!page)
        return false;
    forks_go_unnoticed = system_call(SYS_madvise, page, sizeof *page, MADV_WIPEONFORK) != 0;
    page->tried = true;
    weft_epoch = &page->epoch;
    state = page;
    return true;
}

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void join(void)
{
    static uint32_t last_epoch;
    bool forked = session != NULL;
    if (!forked)
        environment_restore_platform();
    signal_stacks_forget_parent();
    /* A static program gets here through NVTX's dlopen, with a second libc and no loader. */
    if (forked ? !recorder_is_there() : !_r_debug.r_map || !find_recorder() || !is_safe_to_join())
        return;
    locks_future_mappings = false;
    if (process_is_stopped || !filters_allow(SYS_close, NULL)) {
        if (forked)
            session->forks_not_joined++;
        return;
    }
    if (state == &before_first_use && !create_state())
        return;

    /* No handler of the program's may see our descriptors. */
    uint64_t all_signals = UINT64_MAX, old_signals = 0;
    bool is_masked = system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals,
                                 sizeof all_signals) == 0;
    uint64_t start_by_counter = arch_counter();
    /* The first use of the vDSO would cost two page faults. */
    struct timespec start_by_clock = {0};
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &start_by_clock);
    uint32_t pid = (uint32_t)system_call(SYS_getpid);
    if (is_masked && map_shared_files(pid)) {
        session->programs_joined += !forked;
        arena->own_pid = pid;
        weft_process = (struct ProbeProcess){pid, arena->outer_pid};
        state->epoch = ++last_epoch;
        ProcessFacts *facts = process_facts_in(arena);
        facts->join_start =
            weft_config->ticks_from_counter ? start_by_counter : nanoseconds_of(start_by_clock);
        facts->join_end = probe_ticks();
    } else if (forked) {
        session->forks_not_joined++;
    }
    if (is_masked)
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &old_signals, 0, sizeof old_signals);
}

bool process_is_fresh(void)
{
    return !atomic_load_explicit(&state->tried, memory_order_relaxed);
}

void process_forget_parent(void)
{
    state->epoch = 0;
    state->tried = false;
}

void process_stop_watching(void)
{
    if (atomic_exchange(&process_is_stopped, true))
        return;
    sampler_stop_process();
    note_own_gap(GAP_CLOCK_FORBIDDEN);
    if (!writers_are_borrowed() && atomic_exchange(&state->epoch, 0))
        arena->has_left = true;
}

void note_own_gap(Gap gap)
{
    static _Atomic bool is_noted[GAP_COUNT];
    if (session && !is_noted[gap] && !atomic_exchange(&is_noted[gap], true))
        loadable_note_gap(session, gap, program_invocation_short_name);
}

bool process_join(void)
{
    /* An allocator or a sanitizer may call a wrapper before libc has set `environ`. */
    if (process_is_fresh() && (session || environ) && !atomic_exchange(&state->tried, true))
        join();
    return probe_epoch() != 0;
}

bool recorder_is_there(void)
{
    int life = __atomic_load_n(&session->recorder_life.__data.__lock, __ATOMIC_RELAXED);
    if (!session->closed && !(life & FUTEX_OWNER_DIED))
        return true;
    state->epoch = 0;
    return false;
}

void ring_doorbell(void)
{
    if (!session->doorbell && !atomic_exchange(&session->doorbell, 1))
        system_call(SYS_futex, &session->doorbell, FUTEX_WAKE, 1);
}

void weft_capture_prepare(void)
{
    /* A recorder that is stopped delays the program once, and not at each range. */
    static _Atomic uint64_t gave_up_at_heartbeat = UINT64_MAX;
    if (!probe_epoch())
        return;
    session->captures_beginning++;
    for (int waits = 0; *weft_off_since != SWITCHED_ON && recorder_is_there() &&
                        session->heartbeat != gave_up_at_heartbeat;
         waits++) {
        if (waits == SWITCH_WAITS)
            gave_up_at_heartbeat = session->heartbeat;
        ring_doorbell();
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = EDGE_WAIT_NS});
    }
    sampler_follow_switch();
}

void weft_capture_edge(uint64_t ticks, bool begins)
{
    _Atomic uint64_t *slot = &session->edges[session->edge_count++ % CAPTURE_EDGE_SLOTS];
    uint32_t heartbeat = session->heartbeat;
    for (int waits = 0; *slot && waits < EDGE_WAITS && recorder_is_there(); waits++) {
        if (heartbeat + 1 == session->edges_stuck_at)
            break;
        ring_doorbell();
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = EDGE_WAIT_NS});
    }
    if (atomic_exchange(slot, ticks << 1 | begins)) {
        session->edges_lost++;
        session->edges_stuck_at = heartbeat + 1;
    }
    session->captures_beginning -= begins;
    ring_doorbell();
}

uint64_t weft_ticks_from_clock(void)
{
    /* Straight from the vDSO: a library such as libfaketime may stand in for libc's function. */
    static int (*_Atomic read_clock)(clockid_t, struct timespec *);
    if (!read_clock)
        read_clock = weft_next_symbol(ARCH_VDSO_CLOCK, NULL);
    struct timespec now = {0};
    if (process_is_stopped || !filters_allow(SYS_clock_gettime, NULL))
        return 0;
    if ((void *)read_clock == (void *)missing_function ||
        read_clock(CLOCK_MONOTONIC_RAW, &now) != 0)
        system_call(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &now);
    return nanoseconds_of(now);
}

/* A child joins at once, before it can give up the rights or descriptors that joining needs. */
static void begin_process(void)
{
    weft_thread.sharing_tid = 0;
    if (!writers_are_borrowed() && process_join())
        threads_begin_process();
}

static void before_fork(void)
{
    writers_expect_fork(FORK_WITH_HANDLERS);
}

static void after_fork(void)
{
    weft_thread.forking = FORK_NONE;
}

/* pthread_atfork needs this of the start files, which are left out. The library is never unloaded.
 */
void *__dso_handle;

__attribute__((constructor)) static void on_load(void)
{
    begin_process();
    if (session)
        pthread_atfork(before_fork, after_fork, begin_process);
}

/*
 * Without the first, AddressSanitizer refuses to start behind a preloaded library. Without the
 * second, its leak check may crash on the thread-local memory of a library that a probe has loaded.
 */
PROBE_EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0:intercept_tls_get_addr=0";
}
