/* Telling calls and jumps by their bytes. Any byte may begin one, so some that are found are not.
 */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    ARCH_CALL_BYTES = 5,
    ARCH_LONGEST_CALL = 7,
    ARCH_PROLOGUE_BYTES = 256,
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

/* Whether the ARCH_LONGEST_CALL bytes may end with a call of any kind. */
static inline int arch_ends_with_call(const uint8_t *bytes)
{
    for (int length = 2; length <= ARCH_LONGEST_CALL; length++) {
        const uint8_t *start = bytes + ARCH_LONGEST_CALL - length;
        int mode = start[1] >> 6, base = start[1] & 7;
        int has_index = mode != 3 && base == 4;
        int is_absolute = mode == 0 && (has_index ? length > 2 && (start[2] & 7) == 5 : base == 5);
        int displacement = mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0;
        if (start[0] == 0xff && (start[1] & 0x38) == 0x10 && length == 2 + has_index + displacement)
            return 1;
    }
    return bytes[ARCH_LONGEST_CALL - ARCH_CALL_BYTES] == 0xe8;
}

/* How far the instruction at `bytes` lowers the stack pointer by a constant, if it does. */
static inline uint32_t arch_reserved_by(const uint8_t *bytes, size_t size)
{
    int32_t amount = 0;
    if (size >= 4 && memcmp(bytes, "\x48\x83\xec", 3) == 0)
        amount = bytes[3] < 0x80 ? bytes[3] : 0;
    else if (size >= 4 && memcmp(bytes, "\x48\x83\xc4\x80", 4) == 0) /* add $-128 */
        amount = 128;
    else if (size >= 7 && memcmp(bytes, "\x48\x81\xec", 3) == 0)
        memcpy(&amount, bytes + 3, sizeof amount);
    return amount > 0 ? (uint32_t)amount : 0;
}

/* What a function that begins with `bytes` reserves at least, once it has set its frame pointer. */
static inline uint64_t arch_prologue_reserves(const uint8_t *bytes, size_t size)
{
    /* A large frame is reserved a page at a time, with `orq $0,(%rsp)` after each. */
    static const uint8_t probe[] = {0x48, 0x83, 0x0c, 0x24, 0x00}, setting[] = {0x48, 0x89, 0xe5};
    const size_t long_sub = 7, reach = 48, call = 0xe8;
    size_t at = 0;
    while (at + sizeof setting <= size && memcmp(bytes + at, setting, sizeof setting) != 0)
        at++;
    for (size_t end = at + reach; at < size && !arch_reserved_by(bytes + at, size - at); at++) {
        if (at == end || bytes[at] == call)
            return 0;
    }
    uint64_t total = 0;
    for (; at < size; at += long_sub + sizeof probe) {
        total += arch_reserved_by(bytes + at, size - at);
        if (at + long_sub + sizeof probe > size ||
            memcmp(bytes + at + long_sub, probe, sizeof probe) != 0)
            break;
    }
    return total;
}
