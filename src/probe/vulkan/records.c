#include "probe/vulkan/records.h"

static uint32_t whole_words(size_t size)
{
    return (size + 7) & ~7U;
}

static bool write_with_tail(Writer *writer, const RecordHeader *record, uint32_t size,
                            const void *tail, size_t tail_size)
{
    uint32_t whole_size = whole_words(size + tail_size);
    RecordHeader *copy = writer_reserve(writer, whole_size);
    if (!copy)
        return false;
    arch_copy(copy, record, size);
    arch_copy((char *)copy + size, tail, tail_size);
    copy->words = whole_size / 8;
    writer_commit(writer, whole_size);
    return true;
}

/* Each thread sends the names, since the recorder may read any thread's ring first. */
static __attribute__((noinline)) bool send_names(Writer *writer, uint64_t time)
{
    RecordHeader header = HEADER(VULKAN_RECORD_COMMAND_NAMES, COMMAND_COUNT, time);
    if (!write_with_tail(writer, &header, sizeof header, &command_names, sizeof command_names))
        return false;
    LAYER_THREAD->named_epoch = writer->epoch;
    return true;
}

PROBE_INLINE bool has_sent_names(Writer *writer, uint64_t time)
{
    return likely(LAYER_THREAD->named_epoch == writer->epoch) || send_names(writer, time);
}

void records_write(const RecordHeader *record, uint32_t size, const char *text)
{
    Writer *writer = record->time ? writer_enter() : NULL;
    if (!writer)
        return;
    if (has_sent_names(writer, record->time))
        write_with_tail(writer, record, size, text, text ? text_length(text, SIZE_MAX) + 1 : 0);
    writer_leave(writer);
}

void records_write_gap(VulkanGap gap)
{
    RecordHeader header = HEADER(VULKAN_RECORD_GAP, gap, source_begin());
    records_write(&header, sizeof header, NULL);
}

void call_end(const Call *call)
{
    if (unlikely(!call->start))
        return;
    uint64_t end = probe_ticks();
    Writer *writer = writer_enter();
    if (unlikely(!writer))
        return;
    VulkanCallRecord *record = has_sent_names(writer, call->start)
                                   ? source_reserve(writer, API_VULKAN, VULKAN_RECORD_CALL,
                                                    sizeof *record, call->command, call->start)
                                   : NULL;
    if (likely(record)) {
        record->end = end;
        record->object = (uintptr_t)call->object;
        writer_commit(writer, sizeof *record);
    }
    writer_leave(writer);
}

uint32_t records_tid(void)
{
    Writer *writer = writer_enter();
    if (!writer)
        return 0;
    uint32_t tid = writer->ring->owner;
    writer_leave(writer);
    return tid;
}
