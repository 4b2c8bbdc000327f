#include "probe/nvtx/held.h"

#include "probe/names.h"

HeldName held_name_of(const char *text)
{
    HeldName name = {0};
    size_t length = text_length(text, sizeof name.first_word);
    arch_copy(&name.first_word, text, length);
    name.mask = length < sizeof name.mask - 1 ? (1ULL << 8 * (length + 1)) - 1 : UINT64_MAX;
    return name;
}

void held_write_all(Writer *writer)
{
    RingHeader *ring = writer->ring;
    uint32_t count = held_count(writer);
    /* First, so that the recorder never reads here what it has found in the ring. */
    ring->held_count = 0;
    writer->held_switch = 0;
    for (uint32_t i = 0; i < count && i < MAX_HELD_RANGES; i++) {
        const HeldRange *range = &ring->held[i];
        uint8_t slot = name_slot(writer, (const char *)range->name, false);
        NvtxRecord *record = writer_reserve(writer, sizeof *record);
        if (!record)
            continue;
        *record = (NvtxRecord){
            record_header(RECORD_NVTX, slot, sizeof *record, range->level, ring->held_since),
            range->has_details ? range->details : (NvtxDetails){NVTX_PUSH}};
        writer_commit(writer, sizeof *record);
    }
}

bool held_push(Writer *writer, uint32_t level, const char *name, const NvtxDetails *details)
{
    if (!name)
        return false;
    if (writer->held_switch != probe_off_since()) {
        held_release(writer);
        /* The time comes first, so that it surely lies before the next window. */
        uint64_t now = probe_ticks(), off_since = *weft_off_since;
        if (off_since == SWITCHED_ON)
            return false;
        writer->ring->held_since = now > off_since ? now : off_since;
        writer->held_switch = off_since;
        /* So that the next short record takes the slow way, which releases them. */
        writer->era = ~(uint32_t)(now >> 32);
    }
    HeldRange *range = held_next(writer, level, name);
    if (!range)
        return false;
    range->has_details = true;
    range->details = *details;
    held_commit(writer);
    return true;
}
