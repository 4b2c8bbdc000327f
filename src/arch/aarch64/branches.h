/* Telling calls and jumps by their bytes. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    ARCH_CALL_BYTES = 4,
    ARCH_LONGEST_CALL = 4,
    ARCH_PROLOGUE_BYTES = 4,
    ARCH_INSTRUCTION_ALIGNMENT = 4,
    ARCH_JUMP_BYTES = 4,
};

static inline uint32_t arch_instruction(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* `field` has a signed count of instructions in its lowest `bits`. */
static inline uint64_t arch_displaced(uint64_t address, uint32_t field, int bits)
{
    return address + (uint64_t)((int64_t)((uint64_t)field << (64 - bits)) >> (62 - bits));
}

/* Where the call at `address` goes, or 0 if it is no direct call. */
static inline uint64_t arch_call_target(const uint8_t *bytes, uint64_t address)
{
    uint32_t word = arch_instruction(bytes);
    return word >> 26 == 0x25 ? arch_displaced(address, word, 26) : 0;
}

/* The same for a jump, with ARCH_ANYWHERE for one through a register. */
static inline uint64_t arch_jump_target(const uint8_t *bytes, uint64_t address)
{
    uint32_t word = arch_instruction(bytes);
    if (word >> 26 == 0x05) /* b */
        return arch_displaced(address, word, 26);
    if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) /* b.cond, cbz and cbnz */
        return arch_displaced(address, word >> 5, 19);
    return (word & 0xfeff0000) == 0xd61f0000 ? ARCH_ANYWHERE : 0; /* br, and its signed forms */
}

/* bl, or blr and its signed forms. */
static inline int arch_ends_with_call(const uint8_t *bytes)
{
    uint32_t word = arch_instruction(bytes);
    return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

/* The frame record is usually the lowest part of a frame. */
static inline uint64_t arch_prologue_reserves(const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    return 0;
}
