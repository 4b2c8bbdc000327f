/*
 * What the core library offers to the sources. All of it is safe in a signal handler, in an
 * allocator and after fork, and none of it changes errno or is a cancellation point.
 *
 *     Writer *writer = writer_enter();
 *     if (!writer)
 *         return;
 *     RecordHeader *record = writer_reserve(writer, sizeof *record);
 *     if (record) {
 *         *record = record_header(KIND, 0, sizeof *record, 0, probe_ticks());
 *         writer_commit(writer, sizeof *record);
 *     }
 *     writer_leave(writer);
 */
#pragma once

#include <sys/syscall.h>

#include "probe/bytes.h"
#include "wire/apis.h"
#include "wire/loadable.h"

#define PROBE_EXPORT __attribute__((visibility("default")))
#define PROBE_INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Declares the replacement of a libc function under a C name that cannot clash with its header. */
#define INTERPOSE(type, name, parameters) \
    PROBE_EXPORT type interposed_##name parameters __asm__(#name); \
    type interposed_##name parameters

/* Puts a large zeroed array behind the other variables, so that they all share a page. */
#define PROBE_TABLE __attribute__((section(".bss.tables")))

/* Values of a gate that no epoch takes. */
#define GATE_SHUT UINT32_MAX
#define GATE_BUSY (UINT32_MAX - 1)

typedef struct {
    /*
     * Equal to *weft_epoch exactly when the writer can be used at once. So one comparison covers a
     * new thread, a fork, a vfork, a signal handler and the end of the recording.
     */
    uint32_t gate;
    uint32_t open_gate; /* what the gate is while the writer is not in use */
    uint32_t epoch;     /* in which the ring was claimed */
    uint32_t name_generation;
    uint32_t head;
    uint32_t limit; /* records may be written up to here without a look at the recorder */
    uint32_t capacity;
    uint32_t attach_backoff;
    uint32_t era; /* as last sent in RECORD_ERA */
    uint32_t tid;
    RingHeader *ring;
    uint64_t held_switch; /* the value of *weft_off_since under which it holds ranges, or 0 */
} Writer;

enum {
    NESTED_WRITERS = 3, /* the program, its signal handler, and the sampler's */
    NVTX_OPEN_DOMAINS = 16,
};

typedef enum {
    FORK_NONE,
    FORK_WITHOUT_HANDLERS, /* over by the thread's next event */
    FORK_WITH_HANDLERS,    /* which may make events of their own */
} ForkKind;

typedef struct {
    /* Each later one serves a signal handler that interrupts the one before. */
    Writer writers[NESTED_WRITERS];
    /* Set while a child may be running on this memory, thread-local variables included. */
    uint32_t sharing_tid;
    bool sharing_lasts;
    /* Set during a fork, where the kernel does not reset the child's epoch. */
    ForkKind forking;
    uint32_t forking_tid;
    struct SampledThread *sampled; /* NULL unless a timer samples it */
    /* Both 0 unless the thread was created through our wrapper. */
    uintptr_t stack_low;
    uintptr_t stack_high;
    uintptr_t python_state; /* 0 unless the thread runs Python */
    struct PythonWriter *python_writers[NESTED_WRITERS];

    /* These are here because a probe that is loaded late may find no room for thread-local
     * variables. */
    struct {
        uint32_t default_depth;
        struct {
            uint32_t domain;
            uint32_t depth;
        } open[NVTX_OPEN_DOMAINS];
        bool capturing;
        uint32_t capture_domain;
        uint32_t capture_level;
    } nvtx;
    uint64_t apis[API_COUNT][8];
} ProbeThread;

PROBE_EXPORT extern _Thread_local ProbeThread weft_thread;
/* Names this process's part in the recording. It reads 0 before that, after it, and after a fork.
 */
PROBE_EXPORT extern _Atomic uint32_t *weft_epoch;
/* Valid once a writer has been entered. */
PROBE_EXPORT extern const SessionConfig *weft_config;
/* Always valid. See SessionConfig.off_since. */
PROBE_EXPORT extern const _Atomic uint64_t *weft_off_since;
/* Valid while the epoch is not 0. */
PROBE_EXPORT extern WaiterSlot *weft_waiters;
PROBE_EXPORT extern PeerTables *weft_peers;                     /* NULL where memory is short */
PROBE_EXPORT extern const _Atomic uint32_t *weft_capture_edges; /* how many there have been */
PROBE_EXPORT extern struct ProbeProcess {
    uint32_t pid;
    uint32_t outer_pid; /* as the recorder sees it, from outside any pid namespace */
} weft_process;

/* If set, _exit calls it, perhaps in a signal handler or a child of vfork. */
PROBE_EXPORT extern void (*_Atomic weft_before_quick_exit)(void);

/*
 * system_call(NUMBER, ...) fails with -EPERM, and does nothing, where a seccomp filter of the
 * program's would not allow the call. Probes make no system call in any other way.
 */

/* Zeroed, or NULL. Pages that are never touched cost nothing. */
PROBE_EXPORT void *weft_map_memory(size_t size);
PROBE_EXPORT void weft_unmap_memory(void *memory, size_t size);
/* Never faults. Returns how many bytes could be read. */
PROBE_EXPORT size_t weft_read_memory(void *to, const void *from, size_t size);

/* Holds back the calling thread's sampling timer, if it has one. */
PROBE_EXPORT void weft_sampler_pause(void);
PROBE_EXPORT void weft_sampler_resume(void);

/* The definition of `name` that follows the library holding `own_address`. Never NULL. */
PROBE_EXPORT void *weft_next_symbol(const char *name, const void *own_address);

PROBE_INLINE void *next_symbol(void *_Atomic *cache, const char *name)
{
    void *address = atomic_load_explicit(cache, memory_order_relaxed);
    if (unlikely(!address)) {
        address = weft_next_symbol(name, cache);
        atomic_store_explicit(cache, address, memory_order_relaxed);
    }
    return address;
}

#define NEXT_ADDRESS(name) \
    ({ \
        static void *_Atomic cache; \
        next_symbol(&cache, #name); \
    })
#define NEXT(name) ((__typeof__(&name))NEXT_ADDRESS(name))

/* 0 where the program has forbidden reading the clock. */
PROBE_EXPORT uint64_t weft_ticks_from_clock(void);

PROBE_INLINE uint64_t probe_ticks(void)
{
    return likely(weft_config->ticks_from_counter) ? arch_counter() : weft_ticks_from_clock();
}

PROBE_INLINE uint32_t probe_epoch(void)
{
    return atomic_load_explicit(weft_epoch, memory_order_acquire);
}

PROBE_INLINE uint64_t probe_off_since(void)
{
    return atomic_load_explicit(weft_off_since, memory_order_relaxed);
}

/* While this is false, the recorder would discard any event that begins and ends. */
PROBE_INLINE bool probe_is_on(void)
{
    return likely(probe_off_since() == SWITCHED_ON);
}

PROBE_EXPORT Writer *weft_writer_enter_slowly(void);
PROBE_EXPORT bool weft_writer_make_room(Writer *writer, uint32_t size);

/* NULL if nothing is being recorded, or if the event must be dropped, which is then counted. */
PROBE_INLINE Writer *writer_enter(void)
{
    Writer *writer = &weft_thread.writers[0];
    if (unlikely(writer->gate != probe_epoch()))
        return weft_writer_enter_slowly();
    writer->gate = GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    return writer;
}

PROBE_INLINE void writer_leave(Writer *writer)
{
    atomic_signal_fence(memory_order_seq_cst);
    writer->gate = writer->open_gate;
}

/* `size` is a multiple of 8. Waits while the ring is full; NULL means dropped and counted. */
PROBE_INLINE void *writer_reserve(Writer *writer, uint32_t size)
{
    if (unlikely(writer->head + size > writer->limit) && !weft_writer_make_room(writer, size))
        return NULL;
    char *record = (char *)writer->ring + RING_DATA_OFFSET + writer->head;
    /* The recorder has read these lines, so they must come back from its cache. */
    arch_prefetch_for_writing(record + PREFETCH_BYTES);
    return record;
}

/* `size` may be less than what was reserved. */
PROBE_INLINE void writer_commit(Writer *writer, uint32_t size)
{
    writer->head += size;
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

PROBE_INLINE RecordHeader record_header(RecordKind kind, uint8_t small, uint32_t size,
                                        uint32_t value, uint64_t time)
{
    return (RecordHeader){kind, small, size / 8, value, time};
}

/* Sends `text` as the name of `slot`. */
PROBE_EXPORT bool weft_writer_send_name(Writer *writer, uint8_t slot, const char *text);

/* The bytes from `sp` to the top, or 0 on a coroutine's or a handler's stack, whose end is unknown.
 */
PROBE_EXPORT size_t weft_stack_above(uintptr_t sp);
/* How many bytes weft_stack_copy will try for, so that room can be reserved. */
PROBE_EXPORT uint32_t weft_stack_size(uintptr_t sp);
/* Never faults. Returns the bytes copied, a multiple of 8. */
PROBE_EXPORT uint32_t weft_stack_copy(void *to, uintptr_t sp, uint32_t size);

PROBE_EXPORT void weft_write_python_stack(Writer *writer, uintptr_t sp);

/* Comes before room is reserved for a record with the stack at `sp`. */
PROBE_INLINE void write_python_stack(Writer *writer, uintptr_t sp)
{
    if (unlikely(weft_thread.python_state))
        weft_write_python_stack(writer, sp);
}

/* Waits until every source is on. The edge that begins the capture range must follow. */
PROBE_EXPORT void weft_capture_prepare(void);
/* Tells the recorder that the capture range began or ended. */
PROBE_EXPORT void weft_capture_edge(uint64_t ticks, bool begins);
