/*
 * How large the kernel's rings may be. They are locked memory: the kernel charges them first to an
 * allowance that all of a user's processes share, and the rest to this process's own limit.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#define NO_LOCK_LIMIT G_MAXUINT64

typedef struct {
    guint own_cpus;   /* those that the program may use now */
    guint other_cpus; /* those that it reaches only by changing its affinity */
    guint ranks;      /* how many recordings of one job share this host, with this one */
    guint64 page_bytes;
    guint64 memory_bytes;
    guint64 allowance;  /* kernel.perf_event_mlock_kb for each CPU */
    guint64 lock_limit; /* our RLIMIT_MEMLOCK */
    /*
     * On some kernels io_uring holds all that a user has locked, that allowance included, to the
     * RLIMIT_MEMLOCK of its caller. This is the program's, or NO_LOCK_LIMIT if it has no use for
     * io_uring.
     */
    guint64 io_uring_limit;
} RingLimits;

/* The bytes of data in each ring, which has a page of header besides. */
typedef struct {
    size_t own, other;
} RingPlan;

/* `program` is the command that `pid` is about to run, or NULL. */
RingLimits ring_limits_here(pid_t pid, const char *program);

/* What this recording may lock, so that the other ranks and the program still get theirs. */
guint64 ring_budget(const RingLimits *limits);
/* The largest rings that are of use and fit `budget`. FALSE if even the smallest do not. */
gboolean ring_plan(const RingLimits *limits, guint64 budget, gboolean fills_fast, RingPlan *plan);
guint64 ring_plan_bytes(const RingLimits *limits, const RingPlan *plan);

/* A sample takes the room of its whole stack copy, so a small ring gets short copies. */
guint32 ring_stack_bytes(size_t ring);
/* How full a ring is when it wakes the recorder. */
guint32 ring_watermark(size_t ring);
/* Whether stack copies are whole, and a late recorder loses nothing. */
gboolean ring_is_comfortable(size_t ring);
