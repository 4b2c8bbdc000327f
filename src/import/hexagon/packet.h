/* Just enough of Hexagon's instruction encodings to tell a return from other jumps. */
#pragma once

#include "base/cursor.h"

typedef enum {
    PACKET_UNKNOWN, /* it does not seem to jump at all */
    PACKET_RETURNS,
    PACKET_JUMPS,
} PacketKind;

enum {
    PACKET_MIN_BYTES = 4,
    PACKET_MAX_BYTES = 16,
};

PacketKind packet_kind(Cursor code);
