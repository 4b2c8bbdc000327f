/* Registers, numbered as DWARF numbers them. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_IP = 16,
    REGISTER_COUNT = 17,
};

/* What a frame pointer points to. The caller's stack begins right after it. */
typedef struct {
    uint64_t caller_fp;
    uint64_t return_address;
} FrameRecord;

static inline void arch_registers_from_signal(const ucontext_t *context, uint64_t *registers)
{
    static const uint8_t position[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = (uint64_t)context->uc_mcontext.gregs[position[i]];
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
