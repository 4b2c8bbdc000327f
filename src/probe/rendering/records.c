#include "probe/rendering/records.h"

#include <stdlib.h>

_Atomic uint32_t presents_so_far;
_Thread_local uint64_t named_functions[NUMBERED_FUNCTIONS / 64];

/* Asked at the start too, before the program can clear its environment. */
bool workloads_are_wanted(void)
{
    static _Atomic bool is_off;
    if (getenv(UNTIMED_VARIABLE(RENDER_API)))
        is_off = true;
    return !atomic_load(&is_off);
}

__attribute__((constructor)) static void read_environment(void)
{
    workloads_are_wanted();
}

uint32_t new_correlation(void)
{
    static _Atomic uint32_t last;
    return ++last;
}

void write_full_call(Writer *writer, RenderRecordKind kind, const char *function, uint64_t start,
                     uint64_t end, uint32_t result, const RenderSubject *subject,
                     const ObjectName *name)
{
    uint8_t slot = name_slot(writer, function, true);
    uint32_t version = name ? name->version : 0;
    uint32_t size = sizeof(RenderCallRecord) + (version ? RENDER_NAME_BYTES : 0);
    RenderCallRecord *record = source_reserve(writer, RENDER_API, kind, size, result, start);
    if (!record)
        return;
    record->end = end;
    record->subject = *subject;
    record->subject.name_slot = slot;
    if (version)
        __builtin_memcpy(record + 1, name->text, RENDER_NAME_BYTES);
    writer_commit(writer, size);

    LastCall *last = THREAD_SCRATCH(LastCall, RENDER_API);
    bool is_same_ring = last->ring_generation == writer->name_generation;
    for (size_t i = 0; !is_same_ring && i < NUMBERED_FUNCTIONS / 64; i++)
        named_functions[i] = 0;
    if (subject->function < NUMBERED_FUNCTIONS && slot != NO_NAME_SLOT)
        named_functions[subject->function / 64] |= 1ULL << subject->function % 64;
    uint32_t kept = is_same_ring ? last->subject.correlation : 0;
    *last = (LastCall){writer->name_generation, version, *subject};
    last->subject.correlation = subject->correlation ?: kept;
}

static uint32_t own_thread(void)
{
    const RingHeader *ring = weft_thread.writers[0].ring;
    return ring ? ring->owner : 0;
}

void saved_call_init(SavedCall *origin, const char *function, RenderSubject subject)
{
    *origin = (SavedCall){function, source_begin(), {subject, own_thread()}};
}

void write_span(RenderRecordKind kind, const SavedCall *origin, uint64_t start, uint64_t end)
{
    Writer *writer = origin->ticks ? writer_enter() : NULL;
    if (!writer)
        return;
    uint8_t slot = name_slot(writer, origin->function, true);
    RenderSpanRecord *record =
        source_reserve(writer, RENDER_API, kind, sizeof *record, 0, origin->ticks);
    if (record) {
        record->start = start;
        record->end = end;
        record->label = origin->label;
        record->label.subject.name_slot = slot;
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

void write_trouble(RenderTrouble trouble, uint64_t count)
{
    uint64_t now = count ? source_begin() : 0;
    if (now)
        SOURCE_WRITE(RenderTroubleRecord, RENDER_API, RENDER_TROUBLE, trouble, now, count);
}
