/* Telling calls and jumps by their bytes. Any byte may begin one, so some that are found are not.
 */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    ARCH_CALL_BYTES = 5,
    ARCH_INSTRUCTION_ALIGNMENT = 1,
    ARCH_JUMP_BYTES = 6, /* how many arch_jump_target may read, besides the one before */
};

static inline uint64_t arch_after_displacement(const uint8_t *bytes, uint64_t address)
{
    int32_t displacement;
    memcpy(&displacement, bytes, sizeof displacement);
    return address + sizeof displacement + (uint64_t)(int64_t)displacement;
}

/* Where the call at `address` goes, or 0 if it is no direct call. */
static inline uint64_t arch_call_target(const uint8_t *bytes, uint64_t address)
{
    return bytes[0] == 0xe8 ? arch_after_displacement(bytes + 1, address + 1) : 0;
}

/* The same for a jump, with ARCH_ANYWHERE for one through a register or memory. */
static inline uint64_t arch_jump_target(const uint8_t *bytes, uint64_t address)
{
    if (bytes[0] == 0xe9)
        return arch_after_displacement(bytes + 1, address + 1);
    if (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80)
        return arch_after_displacement(bytes + 2, address + 2);
    if (bytes[0] == 0xeb)
        return address + 2 + (uint64_t)(int64_t)(int8_t)bytes[1];
    /* After another 0xff, this one is usually the end of a negative number. */
    int is_indirect = bytes[0] == 0xff && (bytes[1] & 0x38) == 0x20 &&
                      (bytes[-1] != 0xff || bytes[1] == 0x25 || bytes[1] >= 0xe0);
    return is_indirect ? ARCH_ANYWHERE : 0;
}
