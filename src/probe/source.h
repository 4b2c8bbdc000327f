/* For the probe of an interface in wire/apis.h: writing its records. */
#pragma once

#include "probe/names.h"
#include "wire/apis.h"

/* The calling thread's own `Type`, zeroed at first. A child of fork starts with a copy. */
#define THREAD_SCRATCH(Type, api) \
    ({ \
        _Static_assert(sizeof(Type) <= sizeof weft_thread.apis[0], ""); \
        (Type *)weft_thread.apis[api]; \
    })

/* The time at which a call begins, or 0 if nothing is being recorded. */
PROBE_INLINE uint64_t source_begin(void)
{
    if (unlikely(weft_thread.writers[0].gate != probe_epoch())) {
        Writer *writer = weft_writer_enter_slowly();
        if (!writer)
            return 0;
        writer_leave(writer);
    }
    return probe_ticks();
}

/* Room for a record whose header is filled in, or NULL. Fill in the rest, then writer_commit. */
PROBE_INLINE void *source_reserve(Writer *writer, ApiId api, uint8_t what, uint32_t size,
                                  uint32_t value, uint64_t time)
{
    RecordHeader *header = writer_reserve(writer, size);
    if (likely(header))
        *header = record_header(RECORD_API + api, what, size, value, time);
    return header;
}

/* Writes one whole record. The arguments after `time` are the members that follow its header. */
#define SOURCE_WRITE(Record, api, what, value, time, ...) \
    do { \
        _Static_assert(sizeof(Record) % 8 == 0, ""); \
        Writer *writer = writer_enter(); \
        if (unlikely(!writer)) \
            break; \
        Record *written = writer_reserve(writer, sizeof *written); \
        if (likely(written)) { \
            *written = \
                (Record){record_header(RECORD_API + (api), what, sizeof *written, value, time), \
                         __VA_ARGS__}; \
            writer_commit(writer, sizeof *written); \
        } \
        writer_leave(writer); \
    } while (0)

/* Ends a call that source_begin timed. `name` is a string that never changes. */
PROBE_INLINE void source_write_call(ApiId api, const char *name, uint64_t start, uint32_t id,
                                    int32_t result)
{
    uint64_t end = probe_ticks();
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    uint8_t slot = name_slot(writer, name, true);
    ApiCallRecord *record =
        source_reserve(writer, api, API_RECORD_CALL, sizeof *record, slot, start);
    if (likely(record)) {
        record->end = end;
        record->id = id;
        record->result = result;
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

/* Ends a stretch of the probe's own work that source_begin timed. */
PROBE_INLINE void source_write_overhead(OverheadReason reason, uint64_t start)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    SpanRecord *record = writer_reserve(writer, sizeof *record);
    if (record) {
        *record = (SpanRecord){record_header(RECORD_OVERHEAD, 0, sizeof *record, reason, start),
                               probe_ticks()};
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

/* Where `callee` was called from. `frame` is the wrapper's ARCH_CALLER. */
PROBE_INLINE CallSite call_site(const void *callee, const Caller *frame)
{
    return (CallSite){(uintptr_t)callee, frame->return_address, arch_caller_sp(frame),
                      frame->caller_fp};
}

/* Writes the `size` bytes of `record`, then `site` and the stack above it, for api_add_row_at. */
PROBE_INLINE void source_write_with_stack(Writer *writer, const RecordHeader *record, uint32_t size,
                                          CallSite site)
{
    write_python_stack(writer, site.sp);
    uint32_t stack_size = weft_stack_size(site.sp);
    RecordHeader *copy = writer_reserve(writer, size + sizeof site + stack_size);
    if (!copy)
        return;
    arch_copy(copy, record, size);
    CallSite *stored = (CallSite *)((char *)copy + size);
    *stored = site;
    size += sizeof site + weft_stack_copy(stored + 1, site.sp, stack_size);
    copy->words = size / 8;
    writer_commit(writer, size);
}
