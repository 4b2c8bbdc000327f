/* Registers, numbered as DWARF numbers them, and the frames that hold them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_IP = 16,
    REGISTER_RETURN = REGISTER_IP,
    REGISTER_COUNT = 17,
    MAX_SAVED_REGISTERS = 8,
    /* A wrapper of ours keeps its return address within so many words below its caller's stack. */
    RETURN_ADDRESS_REACH = 1,
};

/* What a frame pointer points to. The caller's stack begins right after it. */
typedef struct {
    uint64_t caller_fp;
    uint64_t return_address;
} FrameRecord;

/* Where the function that takes ARCH_CALLER was called from. */
typedef FrameRecord Caller;
#define ARCH_CALLER ((const Caller *)__builtin_frame_address(0))

static inline uintptr_t arch_caller_sp(const Caller *caller)
{
    return (uintptr_t)(caller + 1);
}

static inline uint64_t arch_strip_signature(uint64_t return_address)
{
    return return_address;
}

static inline void arch_registers_from_signal(const ucontext_t *context, uint64_t *registers)
{
    static const uint8_t position[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = (uint64_t)context->uc_mcontext.gregs[position[i]];
}

/* glibc scrambles it with a secret that the thread's descriptor holds. */
static inline uintptr_t arch_jump_buffer_sp(const void *buffer)
{
    uint64_t secret, stored = ((const uint64_t *)buffer)[6];
    __asm__("mov %%fs:0x30, %0" : "=r"(secret));
    return (stored >> 17 | stored << 47) ^ secret;
}

/* perf_event_attr.sample_regs_user: ax to ip, and r8 to r15. */
#define ARCH_PERF_REGISTER_MASK 0xff01ffULL

/* A sample holds them in the order of those bits. */
static inline void arch_registers_from_perf(const uint64_t *sampled, uint64_t *registers)
{
    static const uint8_t position[REGISTER_COUNT] = {0,  3,  2,  1,  4,  5,  6,  7, 9,
                                                     10, 11, 12, 13, 14, 15, 16, 8};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = sampled[position[i]];
}

/* The code that a signal handler returns to has unwind rules, so no frame is told by its looks. */
static inline size_t arch_find_signal_registers(const uint8_t *frame, size_t size)
{
    (void)frame, (void)size;
    return 0;
}
