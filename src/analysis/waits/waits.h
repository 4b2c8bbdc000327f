/* Each thread's life as a row of waits and calls, each wait with whatever ended it. */
#pragma once

#include "base/containers/arrays.h"
#include "model/events/thread_states.h"
#include "model/stacks/stacks.h"
#include "model/window.h"

/* What a stretch of time went to. X(id, its name in tables) */
/* clang-format off */
#define TIME_KINDS(X) \
    /* Not waiting */ \
    X(CPU, "CPU") X(OS_CALL, "OS call") X(CUDA_CALL, "CUDA call") X(MPI_CALL, "MPI call") \
    X(KERNEL, "GPU kernel") X(GPU_MEMORY, "GPU memory") X(GPU_LATENCY, "GPU launch") \
    X(WAKE_UP, "Wake-up") X(UNATTRIBUTED, "Unattributed") \
    X(OVERHEAD, "Profiler overhead") X(STARTUP, "Start-up") \
    /* What a wait without a cause is on the critical path */ \
    X(NOT_RECORDED, "Cause not recorded") X(TIMEOUT, "Timeout") X(THROTTLED, "CPU quota") \
    /* Waiting for something that has begun */ \
    X(MUTEX, "Mutex") X(RWLOCK, "Read-write lock") X(BARRIER, "Barrier") X(JOIN, "Join") \
    X(CHILD, "Child process") X(GPU, "GPU") X(OPENMP_BARRIER, "OpenMP barrier") \
    X(OPENMP_TASK, "OpenMP task") X(OPENMP_LOCK, "OpenMP lock") X(MPI, "MPI") \
    X(FILE_LOCK, "File lock") X(MONITOR, "Monitor") X(GIL, "Python GIL") \
    X(NO_CPU, "No free CPU") X(IO, "I/O") X(PAGE_FAULT, "Page fault") \
    /* Perhaps only waiting for work */ \
    X(CONDITION, "Condition variable") X(SEMAPHORE, "Semaphore") X(FUTEX, "Futex") \
    X(PIPE, "Pipe") X(SOCKET, "Socket") X(EVENTFD, "Eventfd") X(SIGNAL, "Signal") \
    X(POLL, "Poll") X(SLEEP, "Sleep") X(BLOCKED, "Blocked") \
    X(OPENMP_IDLE, "Idle worker")
/* clang-format on */

#define TIME_KIND_ID(id, name) TIME_##id,
typedef enum {
    TIME_KINDS(TIME_KIND_ID) TIME_KIND_COUNT
} TimeKind;

const char *time_kind_name(TimeKind kind);

static inline gboolean time_kind_waits(TimeKind kind)
{
    return kind >= TIME_MUTEX;
}

static inline gboolean time_kind_is_lock(TimeKind kind)
{
    return kind == TIME_MUTEX || kind == TIME_RWLOCK || kind == TIME_OPENMP_LOCK ||
           kind == TIME_FILE_LOCK || kind == TIME_MONITOR;
}

static inline gboolean time_kind_may_idle(TimeKind kind)
{
    return kind >= TIME_CONDITION;
}

#define NOBODY G_MAXUINT32

enum {
    /* A sample says what a thread did for about this long on either side. */
    SAMPLE_REACH_NS = 5000000,
    /* So many sleeps at one place may be a loop that polls for another thread's work. */
    LEAST_POLLS = 10,
};

/* What is known of how a wait ended, if it has no cause. */
typedef enum {
    ENDING_UNKNOWN,
    ENDING_TIMEOUT, /* the time that it asked for ran out, or its timer fired */
    /* Its other end was seen to be no part of the recording: a terminal, a disk, another host. */
    ENDING_OUTSIDE,
} WaitEnding;

/* What many waits have in common. Both are interned. */
typedef struct {
    const char *name;   /* of the call */
    const char *target; /* the file or socket address that it was for, or NULL */
} WaitLabel;

/* The first labels of every report, which are not of calls. */
typedef enum {
    /* These three are for a thread that blocked outside every call that was traced. */
    LABEL_NO_TRACED_CALL,
    LABEL_GO_SCHEDULER,
    LABEL_UNSEEN, /* where weft attached, it ended between two looks at the thread */
    LABEL_PAGE_FAULT,
    LABEL_PREEMPTED,
    LABEL_THROTTLED,   /* the cgroup's quota was used up */
    LABEL_UNKNOWN_CPU, /* the switches do not say which CPU it was, as perf's need not */
    FIXED_LABEL_COUNT,
} FixedLabel;

#define NO_TRACED_CALL "[no traced call]"
#define GO_SCHEDULER "[Go's scheduler]"
#define UNSEEN_WAIT "[short waits]"
#define PAGE_FAULT_NAME "[page fault]"
#define THROTTLED_NAME "[CPU quota]"

enum {
    WAIT_STACK_BITS = 26,
};

typedef struct {
    gint64 start, end;
    gint64 wake; /* when its cause let it go on: after `start` and before `end` */
    guint32 label;
    /*
     * A thread's number, or NOBODY; for TIME_GPU a position in report_gpu_work. If the wait
     * is unfinished or for a CPU, this only held what it needed, and there is no `wake`.
     */
    guint32 cause;
    guint32 stack : WAIT_STACK_BITS; /* in Waits.stacks */
    guint32 kind : 6;                /* TimeKind */
    guint32 cause_stack : WAIT_STACK_BITS;
    guint32 ending : 2; /* WaitEnding */
    guint32 is_unfinished : 1;
    guint32 wake_is_exact : 1;  /* as it also is if there is a `cause_stack` */
    guint32 is_inferred : 1;    /* its cause was not recorded, and is told by the timing */
    guint32 has_cuda_stack : 1; /* then `stack` is among STACKS_OF_CUDA_CALLS */
} Wait;

static inline gboolean wait_was_woken(const Wait *wait)
{
    return wait->cause != NOBODY && !wait->is_unfinished && wait->kind != TIME_NO_CPU;
}

/* A runtime's wait for a lock times out only to try again. */
static inline gboolean wait_timed_out(const Wait *wait)
{
    return wait->cause == NOBODY && wait->ending == ENDING_TIMEOUT && wait->kind != TIME_SLEEP &&
           wait->kind != TIME_GIL && wait->kind != TIME_MONITOR && wait->kind != TIME_CHILD;
}

static inline gboolean wait_is_untraced(const Wait *wait)
{
    return wait->kind == TIME_BLOCKED && wait->label <= LABEL_UNSEEN;
}

static inline gboolean wait_is_throttled(const Wait *wait)
{
    return wait->kind == TIME_NO_CPU && wait->label == LABEL_THROTTLED;
}

static inline gboolean wait_is_for_unknown_cpu(const Wait *wait)
{
    return wait->kind == TIME_NO_CPU && wait->label == LABEL_UNKNOWN_CPU;
}

/* The page faults that a thread took in a stretch of time. */
typedef struct {
    gint64 start, end;
    gint64 minor, major;
    gint64 waits; /* how many of its waits they explain */
} PageFaults;

typedef struct {
    gint64 id;                    /* globalTid */
    gint64 start, end;            /* its life, as far as the file tells */
    gint64 last_active;           /* its end, or the start of a wait that it never left */
    guint32 creator;              /* or NOBODY */
    Array *waits;                 /* Wait, in order and not overlapping */
    Array *interruptions;         /* likewise, those inside `waits` for a CPU or for the profiler */
    Array *faults;                /* PageFaults, in order; NULL if there are none */
    Array *samples;               /* Sample of CPU time, in order */
    const ThreadHistory *history; /* NULL if its scheduling is unknown */
    guint32 sibling;              /* the next of its process's threads, which form a ring */
    gboolean runs_go, launches_ranks;
    gboolean is_helper;                 /* a library's own, in a Python program */
    gint64 running_time, runnable_time; /* in all, if it has no `history`; else, or if unknown, 0 */
} WaitingThread;

/* A Python file whose text told what some waits were. */
typedef struct {
    const char *path;
    guint hash;
} WaitSource;

void archive_wait_sources(Archive *archive, Report *report, Array **sources);
/* Whether those files are as they were. */
gboolean wait_sources_are_current(Report *report, const Array *sources);

typedef struct {
    Report *report;
    Array *threads;       /* WaitingThread, by number */
    KeySet numbers;       /* of the threads, by globalTid */
    gint64 end;           /* of the recording */
    Groups labels;        /* WaitLabel; its keys are there only while waits are gathered */
    Array *time_by_stack; /* gint64: in all the waits that have it */
    Array *sources;       /* WaitSource */
    const Stacks *stacks;
    const Stacks *sample_stacks;
    gint64 sample_period;  /* 0 if unknown */
    gboolean knows_wakers; /* the file has weft's record of who ended waits */
    gboolean has_python;   /* its stacks show Python's frames */
    gboolean is_attached;  /* to processes that were running already */
} Waits;

/* FALSE for a Hexagon log: a simulator's threads only take turns, which is no waiting. */
gboolean report_may_have_waits(Report *report);
/* It has no threads and no length unless the report may have waits. */
const Waits *report_waits(Report *report);

static inline WaitingThread *waits_thread(const Waits *waits, guint32 number)
{
    return &array_index(waits->threads, WaitingThread, number);
}

static inline guint32 waits_find_thread(const Waits *waits, gint64 global_tid)
{
    return key_set_find(&waits->numbers, &global_tid, 1);
}

static inline gboolean thread_is_main(const WaitingThread *thread)
{
    return global_id_tid(thread->id) == global_id_pid(thread->id);
}

static inline const char *wait_name(const Waits *waits, const Wait *wait)
{
    return array_index(waits->labels.records, WaitLabel, wait->label).name;
}

static inline const char *wait_target(const Waits *waits, const Wait *wait)
{
    return array_index(waits->labels.records, WaitLabel, wait->label).target;
}

/* Older exports do not tell a thread's last switch from one that blocks it. */
static inline gboolean wait_may_be_exit(const Waits *waits, const Wait *wait)
{
    return wait->is_unfinished && wait_is_untraced(wait) && !report_is_from_weft(waits->report);
}

/* Such as "cc1 slow.c", "rank 3" or "process 712". Interned. */
const char *waits_program_name(const Waits *waits, gint64 global_id);

/* The last wait that began before `time`, or NULL. It may have ended by then. */
const Wait *thread_wait_before(const WaitingThread *thread, gint64 time);
/* The wait that holds `time`, or NULL. */
const Wait *thread_wait_at(const WaitingThread *thread, gint64 time);
/* The last interruption that began before `time`, or NULL. */
const Wait *thread_interruption_before(const WaitingThread *thread, gint64 time);
/* The last span that overlaps `start` to `end` and in which it was blocked, or NULL. */
const ActivitySpan *thread_last_blocked(const WaitingThread *thread, gint64 start, gint64 end);
/* The position of the first sample at or after `time`. */
guint thread_first_sample(const WaitingThread *thread, gint64 time);
/* The sample nearest to `time` that lies between `first` and `last`, or NULL. */
const Sample *thread_nearest_sample(const WaitingThread *thread, gint64 time, gint64 first,
                                    gint64 last);
/*
 * How much of `time` on a CPU is explained by samples that weigh `weight`: all of it, unless they
 * fall clearly short, as when the kernel is not sampled.
 */
gint64 waits_sampled_time(const Waits *waits, double weight, gint64 time);
