/* Adds up the critical path by name. Samples say which functions its CPU time went to. */
#pragma once

#include "analysis/waits/path.h"

typedef struct {
    gint64 time;
    TimeKind kind;
    const char *name;   /* interned */
    const char *target; /* the file or address, or NULL */
    guint32 thread;     /* or NOBODY; once merged, the one that has the most of it */
    gint64 process;     /* a globalPid, or 0; once merged, the one that has nearly all of it */
    gboolean has_many_targets; /* each with too little time to be named */
    gboolean is_outside;       /* the other end was seen to be no part of the recording */
    gboolean is_range;         /* it is named by an NVTX range, for want of samples */
    gboolean is_of_file;       /* it stands for all of a file's functions that have no symbol */

    /* The evidence for it */
    TimeWindow longest; /* of its stretches */
    guint32 longest_thread;
    gint64 count; /* of calls, waits or operations */
    double samples, faults, major_faults, bytes;
    /* Parts of `time` */
    gint64 thread_time;     /* on `thread` */
    gint64 inferred;        /* on the path only if an inferred cause is the true one */
    gint64 unexplained;     /* may have been a wait for another thread, for all that was recorded */
    gint64 stalled, stalls; /* in CUDA calls that each took very long, and their number */
    gint64 pageable;        /* in copies from or to host memory that is not pinned */
    gint64 own_threads, other_programs; /* without a CPU, which one of those had */
} PathShare;

static inline gboolean share_is_inferred(const PathShare *share)
{
    return share->inferred > share->time / 4;
}

static inline gboolean share_lacks_cpu(const PathShare *share)
{
    return share->kind == TIME_NO_CPU || share->kind == TIME_THROTTLED;
}

/* They take far longer, so a few decide what the time went to. */
static inline gboolean share_has_major_faults(const PathShare *share)
{
    return share->count || share->major_faults > share->faults / 10;
}

/*
 * PathShare, for each thread and target apart. `ranges` name the time of threads without samples;
 * if it is NULL, they are read as needed.
 */
Array *critical_path_parts(const CriticalPath *path, const Array *ranges);
/* Those added up, largest first. A target is kept only if it has a good part of its name's time.
 * Page faults whose own time is not known have a share with no time. */
Array *shares_merged(const Array *parts);
