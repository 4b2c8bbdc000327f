/*
 * NVTX events come by the million, so they have a denser code than other records: a tag, the time
 * since the previous event of the record, the level, then a name slot and details if the tag says.
 */
#pragma once

#include "record/journal/format.h"
#include "wire/ring.h"

enum {
    NVTX_TAG_OPERATION = 0x0f,
    NVTX_TAG_DEFINE_NAME = 0x0f, /* followed by a slot, a length and the text instead */
    NVTX_TAG_NAMED = 0x10,
    NVTX_TAG_DETAILED = 0x20,
    NVTX_SLOT_COUNT = 255,
    /* Each ring is a stream, numbered from 1. This one holds what belongs to none any more. */
    NVTX_SPARE_STREAM = 0,
    NVTX_MAX_EVENT_BYTES = 11 * MAX_VARINT_BYTES,
};

typedef struct {
    gint64 time;
    guint32 level;
    guint8 slot;       /* or NO_NAME_SLOT */
    gboolean detailed; /* whether any detail but the operation is set */
    NvtxDetails details;
} NvtxEvent;

static inline guint8 *put_nvtx_name(guint8 *out, guint8 slot, const void *text, size_t length)
{
    *out++ = NVTX_TAG_DEFINE_NAME;
    *out++ = slot;
    return mempcpy(put_varint(out, length), length ? text : "", length);
}

/* All of an event that has no details. */
static inline guint8 *put_nvtx_head(guint8 *out, guint8 tag, gint64 elapsed, guint32 level,
                                    guint8 slot)
{
    *out++ = tag | (slot != NO_NAME_SLOT ? NVTX_TAG_NAMED : 0);
    out = put_varint(put_signed(out, elapsed), level);
    if (slot != NO_NAME_SLOT)
        *out++ = slot;
    return out;
}

static inline guint8 *put_nvtx_event(guint8 *out, const NvtxEvent *event, gint64 previous_time)
{
    const NvtxDetails *details = &event->details;
    out = put_nvtx_head(out, details->operation | (event->detailed ? NVTX_TAG_DETAILED : 0),
                        event->time - previous_time, event->level, event->slot);
    if (!event->detailed)
        return out;
    *out++ = details->payload_type;
    *out++ = (details->has_color ? 1 : 0) | (details->registered_name ? 2 : 0);
    out = put_varint(put_varint(out, details->domain), details->category);
    out = put_varint(out, details->has_color ? details->color : 0);
    return put_varint(put_varint(out, details->payload_type ? details->payload : 0), details->id);
}

G_ALWAYS_INLINE static inline NvtxEvent take_nvtx_event(Cursor *in, guint8 tag,
                                                        gint64 previous_time)
{
    NvtxEvent event = {.details.operation = tag & NVTX_TAG_OPERATION};
    event.time = (gint64)((guint64)previous_time + (guint64)take_signed(in));
    event.level = take_varint(in);
    event.slot = tag & NVTX_TAG_NAMED ? cursor_u8(in) : NO_NAME_SLOT;
    event.detailed = (tag & NVTX_TAG_DETAILED) != 0;
    if (!event.detailed)
        return event;
    event.details.payload_type = cursor_u8(in);
    guint8 flags = cursor_u8(in);
    event.details.has_color = flags & 1;
    event.details.registered_name = flags >> 1 & 1;
    event.details.domain = take_varint(in);
    event.details.category = take_varint(in);
    event.details.color = take_varint(in);
    event.details.payload = take_varint(in);
    event.details.id = take_varint(in);
    return event;
}
