/*
 * How a process joins a recording. It needs two files: the session, which all processes share, and
 * an arena of its own (ring.h). It opens the session and a spare arena in the recorder's folder in
 * /proc, which takes no waiting. Failing that, it asks for them on the recorder's abstract socket.
 * Probes and recorder are always of one build, so nothing here is a stable format.
 */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "wire/cuda_config.h"
#include "wire/gaps.h"
#include "wire/host_address.h"
#include "wire/nvtx_filter.h"
#include "wire/peers.h"

/*
 * The socket's name, a slash and the key. The name starts with the recorder's user id, its process
 * id and its descriptor of the session, each followed by a dash.
 */
#define SESSION_VARIABLE "WEFT_SESSION"
/* How many seccomp filters are known to be harmless. Set if any are, and for static programs. */
#define FILTERS_VARIABLE "WEFT_SECCOMP_FILTERS"

enum {
    WIRE_VERSION = 2,  /* the one byte of the recorder's reply */
    WIRE_PAGE = 65536, /* a multiple of every page size */
    CAPTURE_EDGE_SLOTS = 1024,
    WAITER_SLOT_BITS = 10,
    MAX_HOST_ADDRESSES = 64,
    MAX_SPARE_ARENAS = 64,
    PEER_TABLE_BYTES = (sizeof(PeerTables) + WIRE_PAGE - 1) / WIRE_PAGE * WIRE_PAGE,
};

/* The parts of the session's file. */
enum {
    SESSION_CONFIG_OFFSET = 0,
    SESSION_CONTROL_OFFSET = WIRE_PAGE,
    SESSION_PEERS_OFFSET = 2 * WIRE_PAGE,
    SESSION_BYTES = SESSION_PEERS_OFFSET + PEER_TABLE_BYTES,
};

/*
 * The recorder holds this lock on both kinds of file. The kernel names a lock's holder as the asker
 * sees it, so a process learns that the file is the recorder's, and that they number processes
 * alike.
 */
static inline struct flock recorders_lock(void)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};
}

/* What a process sends. It is read only where the socket does not tell who has connected. */
typedef struct {
    uint64_t pid;
    uint64_t key; /* anyone can list the socket's name, but not read the program's environment */
} Greeting;

/* Carries the two files, the session first. */
typedef union {
    char bytes[CMSG_SPACE(2 * sizeof(int))];
    struct cmsghdr header;
} ReplyControl;

/* Who is waiting for the objects that hash here. Only probes use it. */
typedef struct {
    _Alignas(32) _Atomic uint32_t count;
    _Atomic uint32_t unwoken; /* how many of them no signal has been recorded for */
    _Atomic uint64_t since;   /* ticks */
    _Atomic uint64_t object;  /* that of the latest */
    _Atomic bool is_mixed;    /* some of them may wait for another object than that */
} WaiterSlot;

/* Programs can write here, so the recorder trusts none of it. */
typedef struct {
    /* Robust, and held by the recorder: the kernel marks it when the recorder dies. */
    pthread_mutex_t recorder_life;
    _Atomic uint32_t closed;
    _Atomic uint32_t heartbeat;
    _Atomic uint32_t doorbell;     /* a futex; 1 asks for the rings to be drained */
    _Atomic int32_t busy_cpu;      /* where a ring last filled up, or -1 */
    _Atomic uint64_t ready_spares; /* a bit for each spare arena. Clearing one takes it */

    char guard[64]; /* zeros, unless a program has written over this memory */

    _Atomic int32_t programs_started; /* those that should join */
    _Atomic int32_t programs_joined;
    _Atomic uint32_t forks_not_joined;
    _Atomic uint32_t timers_refused;

    /* Each is ticks << 1, plus 1 if the capture range begins. The recorder zeroes what it took. */
    _Atomic uint32_t edge_count;
    _Atomic int32_t captures_beginning; /* each needs the sources on, and has yet to add its edge */
    _Atomic uint32_t edges_lost;
    _Atomic uint32_t edges_stuck_at; /* the heartbeat, plus 1, at which waiting was given up */
    _Atomic uint64_t edges[CAPTURE_EDGE_SLOTS];

    WaiterSlot waiters[1 << WAITER_SLOT_BITS];
    GapNames gaps[GAP_COUNT];
} SessionControl;

/* In place of a time: the sources are on. */
#define SWITCHED_ON UINT64_MAX

/* Programs map this read-only. */
typedef struct {
    bool ticks_from_counter; /* otherwise ticks are nanoseconds of CLOCK_MONOTONIC_RAW */
    bool report_threads;     /* the kernel does not tell the recorder of them */
    bool copy_sampled_stacks;
    bool capture_by_cuda_profiler;
    bool follows_peers; /* the PeerTables are needed */
    bool file_access;
    bool python_frames;
    bool timers_interrupt_calls;
    _Atomic uint32_t closing; /* a futex; 1 asks probes to write the events that they hold back */
    _Atomic uint32_t
        flush_requests; /* counts the reports before the last; `closing` is woken for each */
    _Atomic uint64_t
        off_since; /* ticks, while no window is open or about to be; else SWITCHED_ON */
    uint32_t ring_limit;
    uint64_t key;
    int32_t spare_fds[MAX_SPARE_ARENAS]; /* the recorder's. Each is set once, before its bit is */
    uint64_t call_threshold_ticks;
    uint64_t backtrace_threshold_ticks;
    uint64_t millisecond_ticks;
    uint64_t sample_period_ns; /* 0 unless the timer sampler runs */
    uint64_t python_period_ns; /* 0 unless Python threads sample themselves in place of perf */
    uint64_t heap_interval;    /* mean bytes between samples, 0, or HEAP_INTERVAL_AUTO */
    char capture_range[1024];  /* empty for none */
    char capture_domain[256];  /* empty for the default domain, "*" for any */
    char preload[16384];       /* weft's part of LD_PRELOAD */
    char first_preload[4096];  /* what comes before the user's part, with its colon; or "" */
    char variables[16384];     /* NAME=value strings for children, then "" */
    char originals[16384];     /* likewise, for those of them that the user had set */
    char core_path[4096];
    uint64_t network_namespace;
    uint32_t host_address_count;
    HostAddress host_addresses[MAX_HOST_ADDRESSES];
    uint64_t loader_device, loader_inode; /* of the recorder's own loader, which surely will do */
    CudaConfig cuda;
    NvtxFilter nvtx_filter;
} SessionConfig;

_Static_assert(sizeof(SessionControl) <= WIRE_PAGE && sizeof(SessionConfig) <= WIRE_PAGE, "");
