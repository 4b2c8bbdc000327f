/*
 * A process's arena is a header page, then rings. One thread writes a ring and the recorder reads
 * it. The arena is a sparse file that each side maps only as far as it is used.
 */
#pragma once

#include <stddef.h>

#include "arch/arch.h"
#include "wire/python_layout.h"
#include "wire/session.h"

enum {
    MAX_RINGS = 16384,
    /* The first threads get room for bursts; a crowd of threads gets less each. */
    LARGE_RING_COUNT = 16,
    LARGE_RING_BYTES = 2 << 20,
    SMALL_RING_BYTES = 256 << 10,
    RING_DATA_OFFSET = ARCH_LARGEST_PAGE > 20480 ? ARCH_LARGEST_PAGE : 20480,
    PREFETCH_BYTES = 1024, /* how far ahead of itself each side asks for the ring's memory */
    NAME_SLOTS = 128,
    RING_TALLIES = 32,
    MAX_HELD_RANGES = 32,
    HELD_NAME_WORDS = 11,
    HEAP_STACK_SLOTS = 512,
    MAX_NAME_BYTES = 32768,
    /*
     * A probe's copy of exactly this size is in two parts: the stack's near end, then its far end,
     * and last the address of that. So one large frame between them costs no caller.
     */
    MAX_STACK_BYTES = 60 << 10,
    MAX_WHOLE_STACK_BYTES = MAX_STACK_BYTES - 8,
    FAR_STACK_BYTES = 16 << 10,
    NEAR_STACK_BYTES = MAX_WHOLE_STACK_BYTES - FAR_STACK_BYTES,
};

static inline size_t ring_bytes(uint32_t index)
{
    return index < LARGE_RING_COUNT ? LARGE_RING_BYTES : SMALL_RING_BYTES;
}

static inline size_t ring_offset(uint32_t index)
{
    size_t large = index < LARGE_RING_COUNT ? index : LARGE_RING_COUNT;
    return WIRE_PAGE + large * LARGE_RING_BYTES + (index - large) * SMALL_RING_BYTES;
}

typedef struct {
    _Atomic uint32_t ring_count;
    _Atomic uint32_t free_ring_count; /* given back by the recorder after their threads ended */
    _Atomic uint32_t own_pid;         /* differs from the recorder's view in a pid namespace */
    _Atomic uint32_t outer_pid;       /* that view. Setting it takes a spare arena */
    _Atomic uint32_t has_left;        /* the process runs on, but can record no more */
    _Atomic uint64_t dropped_events;
    _Atomic uint64_t taken_at; /* ticks, once a spare arena has been taken */
    PythonRuntime python;
} ArenaHeader;

/* Enough to unwind from a traced call. */
typedef struct {
    uint64_t callee;
    uint64_t ip;
    uint64_t sp;
    uint64_t fp;
} CallSite;

/* `start` is stored last, and is 0 outside a call. */
typedef struct {
    _Atomic uint64_t start;
    uint32_t function;
    uint32_t nesting;
    CallSite site;
    uint64_t object; /* what it waits for, if it has a SyncKind; its name, if it has a file */
} CallInProgress;

/* What the thread last sent as the name of a slot. Only the probe looks here. */
typedef struct {
    uint32_t generation;
    uint32_t length;
    uint64_t words[7];
} CachedName;

/*
 * A record of the call that a thread is about to make. Each takes the place of the one before, and
 * only the last is decoded, when the thread ends.
 */
typedef struct {
    uint64_t words[4];
} Announcement;

/*
 * A record that the thread keeps adding to, and moves to the ring when it needs the place. Those
 * that are left are decoded when the thread ends.
 */
typedef struct {
    uint64_t words[8];
} Tally;

/* While a Python thread samples itself, the recorder leaves out perf's samples of it. */
typedef struct {
    _Atomic uint64_t since; /* ticks, or 0 */
    _Atomic uint64_t until; /* 0 while it goes on */
    _Atomic bool covers_kernel;
} SelfSampling;

typedef struct {
    uint8_t operation;
    uint8_t payload_type; /* as NVTX numbers them */
    uint8_t has_color;
    uint8_t registered_name;
    uint32_t domain; /* a hash of its name, so the same after fork and exec; 0 is the default */
    uint32_t category;
    uint32_t color;
    uint64_t payload;
    uint64_t id; /* of a start/end range, or of the thread being named */
} NvtxDetails;

/*
 * A range that was pushed while the sources were off. Most are popped again with no record and no
 * look at the clock. The thread writes the rest before its next NVTX record, and the recorder reads
 * them from here in case that never comes.
 */
typedef struct {
    uint32_t level;
    uint32_t has_details; /* otherwise it has only a name, in the default domain */
    uint64_t name[HELD_NAME_WORDS];
    NvtxDetails details;
} HeldRange;

/* `head` and `tail` are offsets into the data, which follows at RING_DATA_OFFSET. */
typedef struct {
    _Atomic uint32_t owner; /* thread id, or 0 if free */
    _Atomic uint32_t tail;  /* a futex */
    _Atomic uint32_t writer_waiting;
    PythonThread python;
    SelfSampling self_sampling;
    _Atomic uint32_t held_count;
    _Atomic uint64_t held_since; /* ticks: the time that all of `held` get */
    _Alignas(64) _Atomic uint32_t head;
    _Alignas(64) CallInProgress call;
    _Alignas(64) Announcement announced;
    _Alignas(64) Tally tallies[RING_TALLIES];
    Tally wake; /* the one that is under way: those whom it wakes may end the process first */
    _Alignas(64) CachedName names[NAME_SLOTS];
    uint64_t heap_stacks[HEAP_STACK_SLOTS]; /* likewise: a hash of the last stack sent for each */
    _Alignas(64) HeldRange held[MAX_HELD_RANGES]; /* the outermost first */
} RingHeader;

_Static_assert(sizeof(RingHeader) <= RING_DATA_OFFSET, "");

/* Zero is no kind, so that untouched memory is no record. */
typedef enum {
    RECORD_ERA = 1,      /* ShortRecord. ticks: the high half of those in the next short records */
    RECORD_NVTX_PUSH,    /* ShortRecord, for a range with a name alone */
    RECORD_NVTX_POP,     /* ShortRecord, in the default domain */
    RECORD_WRAP,         /* this and the rest have a RecordHeader. The next record is at offset 0 */
    RECORD_NAME,         /* small: slot; value: length; the text follows */
    RECORD_NVTX,         /* NvtxRecord. small: slot; value: level */
    RECORD_CALL,         /* CallRecord. small: nesting; value: function */
    RECORD_SAMPLE,       /* SampleRecord. small: 1 if it is for kernel time; value: weight */
    RECORD_OVERHEAD,     /* SpanRecord. value: OverheadReason */
    RECORD_THREAD_START, /* ThreadStartRecord, by the thread itself */
    RECORD_THREAD_CREATED, /* ThreadStartRecord, by its creator, where the kernel tells of threads
                            */
    RECORD_THREAD_END,     /* ThreadEndRecord */
    RECORD_PYTHON_CODE,    /* these three have no time: see python.h */
    RECORD_PYTHON_STACK,
    RECORD_PYTHON_THREAD_NAME,
    RECORD_API, /* and all that follow: see apis.h */
} RecordKind;

typedef struct {
    uint8_t kind;
    uint8_t small;
    uint16_t words; /* the whole record, in units of 8 bytes */
    uint32_t value;
    uint64_t time; /* ticks */
} RecordHeader;

/*
 * Half a header, for the commonest events. Where the program and the recorder share no cache,
 * moving the ring's lines between them costs more than all else that the probe does.
 */
typedef struct {
    uint8_t kind;
    uint8_t slot;
    uint16_t level;
    uint32_t ticks; /* their low half */
} ShortRecord;

static inline bool is_short_record(uint8_t kind)
{
    return kind >= RECORD_ERA && kind <= RECORD_NVTX_POP;
}

/* Journals store these numbers, so they may only be added to. */
typedef enum {
    NVTX_PUSH,
    NVTX_POP,
    NVTX_MARK,
    NVTX_START,
    NVTX_END,
    NVTX_NAME_CATEGORY,
    NVTX_NAME_THREAD,
    NVTX_CREATE_DOMAIN,
    NVTX_DESTROY_DOMAIN,
    NVTX_PAYLOAD, /* its name is a JSON object, for the event that follows at the same time */
    NVTX_OPERATION_COUNT,
} NvtxOperation;

enum {
    NO_NAME_SLOT = 255,
};

/* The level of a pop on a thread that has no range open. */
#define NVTX_UNMATCHED_LEVEL UINT32_MAX

typedef struct {
    RecordHeader header;
    NvtxDetails details;
} NvtxRecord;

/* For a slow call, a CallSite and the stack's bytes follow. */
typedef struct {
    RecordHeader header;
    uint64_t end;
    int64_t result;
} CallRecord;

/* The stack's bytes follow. */
typedef struct {
    RecordHeader header;
    uint64_t cpu;
    uint64_t registers[REGISTER_COUNT];
} SampleRecord;

typedef enum {
    OVERHEAD_RING_FULL,
    OVERHEAD_CUPTI_START,
    OVERHEAD_REASON_COUNT,
} OverheadReason;

typedef struct {
    RecordHeader header;
    uint64_t end;
} SpanRecord;

typedef struct {
    RecordHeader header;
    uint64_t function; /* 0 for a main thread */
} ThreadStartRecord;

typedef struct {
    RecordHeader header;
    char name[16];
    char schedstat[64]; /* the text of that file in /proc */
} ThreadEndRecord;
