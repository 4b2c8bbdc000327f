/*
 * The journal: all that was recorded, with names resolved, valid after every write.
 *
 *     file    JOURNAL_MAGIC, u32 version, then chunks
 *     chunk   u32 size, u32 CRC-32, then `size` bytes of records
 *     record  kind, number of fields, the fields, length of the tail, the tail
 *
 * All numbers of a record are LEB128, and fields are zigzag-coded first. Every later release must
 * read this: add kinds and fields at the end only. Readers skip those they do not know.
 * Stack ids rise, with gaps where a cut (record/cut) has left some out.
 * Times are nanoseconds from when weft started, and a thread is pid << 24 | tid.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

#define JOURNAL_MAGIC "weft-jnl"

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_HEADER_BYTES = 12,
    JOURNAL_MAX_CHUNK_BYTES = 64 << 20,
    JOURNAL_MAX_FIELDS = 12,
    MAX_VARINT_BYTES = 10,
};

typedef struct {
    guint32 size;
    guint32 checksum;
} ChunkHeader;

/* The kind, then its fields. A comment tells what the tail holds. */
/* clang-format off */
#define JOURNAL_RECORDS(R) \
    R(Start, epoch_ns, monotonic_ns, pid, sample_period_ns, boot_id) \
    R(Setting, unused) /* name, NUL, value */ \
    R(WindowOpen, time) \
    R(Progress, time) \
    R(End, time) \
    R(Note, time, severity) /* text */ \
    R(Loss, kind, count) \
    R(Output, stream) /* bytes */ \
    R(ProcessName, pid) /* name */ \
    R(ThreadStart, thread, time, creator, system_thread) /* the last is 0 unless it differs */ \
    R(ThreadName, thread) /* name */ \
    R(ThreadTimes, thread, running_ns, runnable_ns) \
    R(ThreadEnd, thread, time, unmeasured_ns) \
    R(Switch, thread, time, cpu, is_in, state) \
    R(Module, id, readable) /* path, NUL, build id */ \
    R(Frame, id, module, kind, ip, address, function_start, by_frame_pointer, pid, role) /* name */ \
    R(Stack, id, source, is_cut) /* frame ids */ \
    R(Sample, thread, time, cpu, weight, stack) \
    R(Name, id) /* of a function, for Call and CallOpen */ \
    R(Call, thread, start, duration, name, result, nesting, stack, unfinished) \
    R(CallOpen, id, thread, start, name, nesting) \
    R(CallStack, id, stack) \
    R(CallReturned, id) \
    R(CallAbandoned, id, time, was_left) /* or else its thread has ended */ \
    R(Overhead, thread, start, duration) /* reason */ \
    R(Nvtx, stream, thread) /* events, see nvtx_code.h */ \
    R(NvtxEnd, stream, until) /* when its program or thread ended, or G_MAXINT64; 0 in old journals */ \
    R(String, id) /* text */ \
    R(RowLayout, id) /* a table's name, then its columns', each with a NUL */ \
    R(Rows, layout, stack) /* see row_code.h */ \
    R(SourceName, id) /* of a source file or an inlined function */ \
    R(SourceFile, name, is_newer_than_code) /* SHA-256, NUL, its text or nothing */ \
    R(FrameLines, frame) /* innermost first: inlined function or 0, file or 0, line */ \
    R(Exec, pid, time) \
    R(Command, pid, time, kind) /* the command line, as it is to be stored */ \
    R(Parent, pid, parent, time, is_fork) \
    R(Rank, pid, rank) /* the variable that held it */ \
    R(PeakRss, pid, time, kib, is_last) \
    R(Segment, time) /* from here on, a stack or a file is defined again before it is used */
/* clang-format on */

#define JOURNAL_KIND(name, ...) JOURNAL_##name,
typedef enum {
    JOURNAL_RECORDS(JOURNAL_KIND) JOURNAL_KIND_COUNT
} JournalKind;

#define JOURNAL_STRUCT(name, ...) \
    typedef struct { \
        gint64 __VA_ARGS__; \
    } Journal##name;
JOURNAL_RECORDS(JOURNAL_STRUCT)

typedef enum {
    FRAME_IN_FILE,
    FRAME_IN_KERNEL,
    FRAME_IN_GENERATED_CODE,
} FrameKind;

typedef enum {
    COMMAND_OF_EXEC,
    COMMAND_OF_LAUNCH,
    COMMAND_OF_TITLE,
    COMMAND_FROM_PROC, /* by the time it was read, the process may have run its next program */
} CommandKind;

typedef enum {
    LOSS_PROBE_EVENTS,
    LOSS_KERNEL_RECORDS,
    LOSS_DAMAGED_RINGS,
    LOSS_STACKS,
    LOSS_FORKS,
    LOSS_TIMERS,
    LOSS_THROTTLES,
    LOSS_LONG_NAMES,
    LOSS_OUTPUT_BYTES,
    LOSS_JOURNAL_BYTES,
    LOSS_CAPTURE_EDGES,
    LOSS_KIND_COUNT,
} LossKind;

static inline gint64 journal_thread(guint32 pid, guint32 tid)
{
    return (gint64)(pid & 0xffffff) << 24 | (tid & 0xffffff);
}

static inline guint8 *put_varint(guint8 *out, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (guint8)(value | 0x80);
    *out++ = (guint8)value;
    return out;
}

static inline guint8 *put_signed(guint8 *out, gint64 value)
{
    return put_varint(out, (guint64)value << 1 ^ (guint64)(value >> 63));
}

static inline guint64 take_varint(Cursor *cursor)
{
    guint64 value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        guint8 byte = cursor_u8(cursor);
        value |= (guint64)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline gint64 take_signed(Cursor *cursor)
{
    guint64 value = take_varint(cursor);
    return (gint64)(value >> 1 ^ -(value & 1));
}
