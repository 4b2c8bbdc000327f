/* What the files of the core library share. */
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <signal.h>

#include "probe/core/under_osrt.h"

enum {
    SMALLEST_PAGE = 4096,
};

/* process.c. NULL until the process has joined. A forked child keeps the first. */
extern SessionControl *session;
extern ArenaHeader *arena;
/* The session's variable as this process found it, or "". */
extern char session_entry[];
/* How many seccomp filters the process had at its start, all known to be harmless. */
extern uint32_t inherited_filters;
/* The program has forbidden what recording needs. Its children inherit that. */
extern _Atomic bool process_is_stopped;
/* Where the kernel cannot wipe a page in a child, the wrappers have to notice each fork. */
extern bool forks_go_unnoticed;

/* Joins the recording unless that has been tried. Returns whether events are wanted. */
bool process_join(void);
/* Whether this is a forked child that has not tried to join yet. */
bool process_is_fresh(void);
void process_forget_parent(void);
void process_stop_watching(void);
/* Stops all recording in this process if the recorder has finished or died. */
bool recorder_is_there(void);
void ring_doorbell(void);

/* shared_files.c. Sets `arena`, and at first `session` and what else lies in its file. */
bool map_shared_files(uint32_t pid);

/* facts.c. Only in a process that has joined. */
void facts_begin_process(void);
void facts_end_process(void);
void note_own_gap(Gap gap);

/* What weft_next_symbol gives for a name that no library defines. It sets errno. */
long missing_function(void);
/* What that library alone defines under the name, or NULL. */
struct link_map;
void *library_symbol(const struct link_map *library, const char *name);

/* system_call.c. Lower the count that the first gives once the calls have been made. */
_Atomic uint32_t *system_calls_begin(void);
/* Waits for the calls that other threads have begun, and checked against earlier filters. */
void system_calls_settle(bool may_sleep);

/* seccomp.c. One thread's filter is taken to hold for all. */
typedef struct Filter Filter;
/* For strict mode, `given` is NULL. Returns NULL for a filter that the kernel will refuse. */
Filter *filter_copy(const struct sock_fprog *given);
bool filter_allows(const Filter *filter, long number);
/* False if it had been adopted before. */
bool filter_adopt(Filter *filter);
void filter_withdraw(Filter *filter);
/* With null `arguments`, whatever they may be. */
bool filters_allow(long number, const long *arguments);
/* -1 if any of them answers some call with a signal, and not just with an error. */
int filters_count_if_harmless(void);

/* The body of weft_system_call. */
PROBE_INLINE long checked_system_call(long number, const long *with)
{
    _Atomic uint32_t *under_way = system_calls_begin();
    bool is_allowed = filters_allow(number, with);
    long result = -EPERM;
    if (is_allowed)
        result = arch_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
    --*under_way;
    if (!is_allowed)
        note_own_gap(GAP_CALLS_FORBIDDEN);
    return result;
}

/* memory.c */
extern _Atomic uint64_t mapped_bytes, mapping_allowance;
extern _Atomic bool locks_future_mappings;
/* A mapping is reserved, made and then adopted. `result` is that of mmap or mremap. */
bool memory_reserve(size_t size);
void *memory_adopt(long result, size_t size);
/* Like weft_read_memory, but has a second way for memory that no other thread will unmap. */
size_t read_own_memory(void *to, const void *from, size_t size);
/* The last few pages that were found readable. Where the kernel cannot be asked, all are. */
typedef struct {
    uintptr_t ends[4];
    unsigned count;
} ReadablePages;
bool is_readable(ReadablePages *pages, const void *address);
bool text_is_readable(ReadablePages *pages, const char *text);

/* limits.c. A new program gets the limits that were asked for. */
void limits_drop_credit(void);
/* Stands for syscall() with the number of prlimit64, setrlimit, getrlimit or mlockall. */
long limits_by_system_call(long number, long a, long b, long c, long d);

/* launch.c. Stands for syscall(SYS_execve, ...) and syscall(SYS_execveat, ...). */
long launch_by_system_call(long number, long a, long b, long c, long d, long e);

/* rings.c. Forgets the parent's rings, and maps a new arena as far as its first ring. */
ArenaHeader *rings_map_arena(int fd);
/* Finds a ring for the thread `tid`, or returns NULL. */
RingHeader *ring_claim(uint32_t tid, uint32_t *bytes);

/* writer.c */
/* Whether the caller is a child of vfork or clone that runs on its parent's memory. */
bool writers_are_borrowed(void);
void writers_expect_fork(ForkKind kind);

/* stack.c. Called first thing in a new thread whose stack has `size` bytes. */
void stack_begin_thread(size_t size, uintptr_t caller, uintptr_t caller_sp);

/* threads.c. Thread lifetimes and the timer sampler, where the recorder asks for them. */
void threads_begin_process(void);
/* The calling thread runs Python, perhaps not for the first time. */
void threads_begin_python(void);

/* python_runtime.c */
extern PythonRuntime python_runtime;
void python_begin_process(void);

/* python_frames.c */
void python_end_thread(void);

/* own_event.c. Sends SAMPLE_SIGNAL, the last time as POLL_HUP. Empties `slot` if it cannot. */
void own_event_open(void *_Atomic *slot, uint64_t period_ns, bool only_once);
void own_event_close(void *event);

#define SAMPLE_SIGNAL (__SIGRTMIN + 1)
#define NO_TIMER (-1)

/* One for each thread with a timer. They are reused, and never freed. */
typedef struct SampledThread {
    _Alignas(64) struct SampledThread *next;
    _Atomic bool is_used;
    bool lacks_stack; /* the timer stays paused */
    _Atomic int timer;
    uint64_t left_ns; /* of the period, when it was paused */
    bool was_paused;
    uint64_t sampled_at_ns; /* on its CPU clock, once it was paused */

    /* For a Python thread that samples itself in place of perf. */
    SelfSampling *told; /* NULL in any other */
    void *_Atomic event;
    bool is_dormant; /* the sources are off, and only its timer runs, to notice when they are not */
    uint64_t user_ns, kernel_ns; /* as of the last tick */
    uint64_t unsampled_ns[2];    /* of each kind, since the last sample */
} SampledThread;

/* sampler.c */
void sampler_start_thread(void);
void sampler_start_python_thread(void);
/* A new thread calls this, even if it is not sampled. */
void sampler_restore_handler(void);
/* Brings the calling thread's sampling in line with probe_is_on. */
void sampler_follow_switch(void);
void sampler_stop_thread(void);
void sampler_stop_process(void);
/* Stands for syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, ...). */
long sampler_keep_handler(long number, long signal, const void *wanted, void *old, long size);

/* signal_stack.c */
extern SampledThread *_Atomic sampled_threads;
/* Sets weft_thread.sampled, or returns false. */
bool signal_stack_begin_thread(void);
void signal_stack_end_thread(void);
void signal_stacks_forget_parent(void);
bool signal_stacks_hold(uintptr_t address);
