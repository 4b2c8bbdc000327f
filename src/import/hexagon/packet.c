#include "import/hexagon/packet.h"

enum {
    /* The two bits of each word that delimit packets. */
    PARSE_DUPLEX = 0,
    PARSE_LAST = 3,
    LINK_REGISTER = 31,
};

/* Of a duplex's two halves, only the lower can jump, and only if it is of the group L2. */
static PacketKind duplex_kind(uint32_t word)
{
    unsigned class = word >> 29 << 1 | (word >> 13 & 1);
    bool has_group_l2 = class == 1 || class == 2 || class == 5;
    return has_group_l2 && (word & 0x1f40) == 0x1f40 ? PACKET_RETURNS : PACKET_UNKNOWN;
}

static PacketKind instruction_kind(uint32_t word)
{
    unsigned opcode = word >> 21, class = word >> 28;
    bool is_dealloc_return = opcode == 0x4b0;
    bool is_jumpr = opcode == 0x294 || opcode == 0x29a || opcode == 0x29b;
    if (is_dealloc_return || (is_jumpr && (word >> 16 & 31) == LINK_REGISTER))
        return PACKET_RETURNS;
    /* Compare-and-jump, new-value jumps, plain jumps, and jumps on a register's sign. */
    return class == 1 || class == 2 || class == 5 || word >> 24 == 0x61 ? PACKET_JUMPS
                                                                        : PACKET_UNKNOWN;
}

PacketKind packet_kind(Cursor code)
{
    PacketKind kind = PACKET_UNKNOWN;
    for (int bytes = 0; bytes < PACKET_MAX_BYTES; bytes += PACKET_MIN_BYTES) {
        uint32_t word = cursor_u32(&code);
        unsigned parse = word >> 14 & 3;
        PacketKind own = parse == PARSE_DUPLEX ? duplex_kind(word) : instruction_kind(word);
        if (own == PACKET_RETURNS)
            return own;
        kind = own == PACKET_JUMPS ? own : kind;
        if (parse == PARSE_DUPLEX || parse == PARSE_LAST)
            break;
    }
    return kind;
}
