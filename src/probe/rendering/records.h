/* Writing the records of wire/rendering.h. The build defines RENDER_API as the probe's ApiId. */
#pragma once

#include "probe/graphics/driver_calls.h"
#include "probe/graphics/text.h"
#include "probe/probe.h"
#include "probe/source.h"
#include "wire/rendering.h"

/* What is kept of a call until the rows that it causes can be written. */
typedef struct {
    const char *function;
    uint64_t ticks;
    RenderLabel label;
} SavedCall;

extern __attribute__((visibility("hidden"))) _Atomic uint32_t presents_so_far;

/* If not, the probe adds no call of its own that reaches the GPU. */
bool workloads_are_wanted(void);

PROBE_INLINE RenderSubject subject_now(uint32_t number)
{
    uint32_t presents = atomic_load_explicit(&presents_so_far, memory_order_relaxed);
    return (RenderSubject){.number = number,
                           .frame = presents + 1,
                           .list_type = NO_LIST_TYPE,
                           .function = NUMBERED_FUNCTIONS};
}

uint32_t new_correlation(void);

typedef struct {
    uint32_t version; /* changes with the text; 0 for an object that has no name */
    char text[RENDER_NAME_BYTES];
} ObjectName;

/* What the recorder remembers from this thread's full records. */
typedef struct {
    uint32_t ring_generation;
    uint32_t name_version;
    RenderSubject subject;
} LastCall;

/* A bit for each function whose name the recorder has had from this thread's ring. */
extern __attribute__((
    visibility("hidden"))) _Thread_local uint64_t named_functions[NUMBERED_FUNCTIONS / 64];

PROBE_INLINE bool is_named(uint32_t function)
{
    return function < NUMBERED_FUNCTIONS && named_functions[function / 64] >> function % 64 & 1;
}

void write_full_call(Writer *writer, RenderRecordKind kind, const char *function, uint64_t start,
                     uint64_t end, uint32_t result, const RenderSubject *subject,
                     const ObjectName *name);

PROBE_INLINE bool matches_last_call(const Writer *writer, RenderSubject subject,
                                    const ObjectName *name)
{
    const LastCall *last = THREAD_SCRATCH(LastCall, RENDER_API);
    /* With ==, the compiler compares neighbours at once by way of the stack, which stalls. */
    uint32_t changes = (last->ring_generation ^ writer->name_generation) |
                       (last->name_version ^ (name ? name->version : 0)) |
                       (last->subject.number ^ subject.number) |
                       (last->subject.frame ^ subject.frame) |
                       (last->subject.list_type ^ subject.list_type);
    return !changes && last->subject.address == subject.address &&
           (!subject.correlation || last->subject.correlation == subject.correlation);
}

/* For a call that ends now. `name` may be NULL. */
PROBE_INLINE void write_call(RenderRecordKind kind, const char *function, uint64_t start,
                             uint32_t result, RenderSubject subject, const ObjectName *name)
{
    uint64_t end = probe_ticks();
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    if (likely(kind == RENDER_CALL && !result &&
               !((end - start) >> (32 - SHORT_CALL_TICKS_SHIFT)) && is_named(subject.function) &&
               matches_last_call(writer, subject, name))) {
        uint32_t value = (end - start) << SHORT_CALL_TICKS_SHIFT | subject.function |
                         (subject.correlation ? SHORT_CALL_CORRELATED : 0);
        if (source_reserve(writer, RENDER_API, RENDER_SHORT_CALL, sizeof(RecordHeader), value,
                           start))
            writer_commit(writer, sizeof(RecordHeader));
    } else {
        RenderSubject copy = subject; /* so that the short path keeps it in registers */
        write_full_call(writer, kind, function, start, end, result, &copy, name);
    }
    writer_leave(writer);
}

/* For a call that this thread makes now. */
void saved_call_init(SavedCall *origin, const char *function, RenderSubject subject);
void write_span(RenderRecordKind kind, const SavedCall *origin, uint64_t start, uint64_t end);
void write_trouble(RenderTrouble trouble, uint64_t count);
