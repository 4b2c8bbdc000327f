/* Registers, numbered as DWARF numbers them, and the frames that hold them. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ucontext.h>

enum {
    REGISTER_FP = 29,
    REGISTER_RETURN = 30, /* a call puts its return address here */
    REGISTER_SP = 31,
    REGISTER_IP = 32,
    REGISTER_COUNT = 33,
    MAX_SAVED_REGISTERS = 12, /* x19 to x30 */
    /* A wrapper of ours keeps its return address within so many words below its caller's stack. */
    RETURN_ADDRESS_REACH = 64,
};

/* What a frame pointer points to. It may lie anywhere in its frame. */
typedef struct {
    uint64_t caller_fp;
    uint64_t return_address;
} FrameRecord;

/* Where the function that takes ARCH_CALLER was called from. It lasts as long as that block. */
typedef struct {
    uint64_t caller_fp;
    uint64_t return_address;
    uint64_t caller_sp;
} Caller;

/* clang answers GCC's builtin with the frame pointer. */
#ifdef __clang__
#define ARCH_STACK_AT_ENTRY() __builtin_sponentry()
#else
#define ARCH_STACK_AT_ENTRY() __builtin_dwarf_cfa()
#endif

#define ARCH_CALLER \
    (&(const Caller){((const FrameRecord *)__builtin_frame_address(0))->caller_fp, \
                     (uintptr_t)__builtin_return_address(0), (uintptr_t)ARCH_STACK_AT_ENTRY()})

static inline uintptr_t arch_caller_sp(const Caller *caller)
{
    return caller->caller_sp;
}

/* xpaclri, which knows how wide addresses are here, and does nothing where none are signed. */
static inline uint64_t arch_strip_signature(uint64_t return_address)
{
    register uint64_t x30 __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

static inline void arch_registers_from_signal(const ucontext_t *context, uint64_t *registers)
{
    for (int i = 0; i < REGISTER_SP; i++)
        registers[i] = context->uc_mcontext.regs[i];
    registers[REGISTER_SP] = context->uc_mcontext.sp;
    registers[REGISTER_IP] = context->uc_mcontext.pc;
}

/* glibc scrambles it with a secret, which a buffer with a known stack pointer gives away. */
static __attribute__((unused)) uintptr_t arch_jump_buffer_sp(const void *buffer)
{
    jmp_buf own;
    uintptr_t own_sp;
    (void)_setjmp(own);
    __asm__ volatile("mov %0, sp" : "=r"(own_sp));
    return ((const uint64_t *)buffer)[13] ^ own[0].__jmpbuf[13] ^ own_sp;
}

/* perf_event_attr.sample_regs_user: x0 to x30, sp and pc. */
#define ARCH_PERF_REGISTER_MASK ((1ULL << REGISTER_COUNT) - 1)

static inline void arch_registers_from_perf(const uint64_t *sampled, uint64_t *registers)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = sampled[i];
}

/*
 * The code that a signal handler returns to has no unwind rules, so its frame is known by what the
 * kernel wrote: a siginfo_t, then a ucontext_t whose first extension holds the vector registers.
 * Returns where the interrupted registers lie in `frame`, in DWARF's order, or 0.
 */
static inline size_t arch_find_signal_registers(const uint8_t *frame, size_t size)
{
    enum {
        CONTEXT = 128 + offsetof(ucontext_t, uc_mcontext),
        EXTENSION = CONTEXT + offsetof(mcontext_t, __reserved),
    };
    const uint64_t vector_magic_and_size = 0x46508001 | 528ULL << 32;
    uint64_t found = 0;
    if (size >= EXTENSION + sizeof found)
        __builtin_memcpy(&found, frame + EXTENSION, sizeof found);
    return found == vector_magic_and_size ? CONTEXT + offsetof(mcontext_t, regs) : 0;
}
