/* What C cannot say: the counter, system calls, and jumps that leave no frame. */
#pragma once

#include <linux/audit.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>

#include "arch/aarch64/registers.h"

/* All CPUs share this counter. Where it has an erratum, the kernel traps and mends each reading. */
#define ARCH_CLOCK_SOURCE "arch_sys_counter"
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"
#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_FORK_CALL SYS_clone
/* From this Linux on, a CPU-time timer fires only on the way back to user code. */
#define ARCH_DEFERS_TIMERS_SINCE "5.16"

enum {
    ARCH_LARGEST_PAGE = 65536,
    /* Where a thread's id lies in what its pthread_t points to. */
    ARCH_GLIBC_TID_OFFSET = 208,
    ARCH_MUSL_TID_OFFSET = 32,
    ARCH_TLS_ABOVE_DESCRIPTOR = 1,
    /* Enough for a signal's frame and the sampler. */
    ARCH_SIGNAL_STACK_BYTES = 16384,
};

/* Without the barrier it may be read early, before the end of the wait that it is to time. */
static inline uint64_t arch_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("isb\n mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void arch_prefetch_for_writing(const void *address)
{
    __builtin_prefetch(address, 1);
}

/* Returns -errno on failure, leaves errno alone, and is no cancellation point. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* In assembly, so that no compiler turns it into a call of memcpy and no sanitizer checks it. */
static inline void arch_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("b 2f\n"
                     "1: ldp x16, x17, [%1], #16\n stp x16, x17, [%0], #16\n"
                     "2: subs %2, %2, #16\n b.hs 1b\n"
                     "adds %2, %2, #16\n b.eq 4f\n"
                     "3: ldrb w16, [%1], #1\n strb w16, [%0], #1\n subs %2, %2, #1\n b.ne 3b\n 4:"
                     : "+r"(to), "+r"(from), "+r"(size)
                     :
                     : "x16", "x17", "cc", "memory");
}

/* A resolver looks at its second argument only if a bit of the first says so, and this does not. */
static inline void *arch_resolve_indirect(void *resolver)
{
    return ((void *(*)(uint64_t, const void *))resolver)(getauxval(AT_HWCAP), NULL);
}

/* The argument of rt_sigaction, which is not libc's struct sigaction. */
typedef struct {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} KernelSigaction;

#define ARCH_SA_RESTORER 0x04000000

/* Unwinders know a signal frame by these exact bytes; the nop keeps the previous function off. */
#define ARCH_DEFINE_SIGNAL_RETURN(name) \
    __asm__(".pushsection .text\n .p2align 2\n nop\n .globl " #name "\n .hidden " #name "\n" #name \
            ":\n mov x8, #139\n svc #0\n .popsection"); \
    void name(void);

/* clang-format off */
/* bti c. It admits calls, and jumps through x16 or x17, so those are what we jump through. */
#define ARCH_LANDING_PAD "hint #34\n"
#define ARCH_ENTER_FRAME \
    "stp x29, x30, [sp, #-16]!\n .cfi_def_cfa_offset 16\n" \
    ".cfi_offset x29, -16\n .cfi_offset x30, -8\n mov x29, sp\n .cfi_def_cfa_register x29\n"
#define ARCH_LEAVE_FRAME \
    "mov sp, x29\n ldp x29, x30, [sp], #16\n .cfi_def_cfa sp, 0\n" \
    ".cfi_restore x29\n .cfi_restore x30\n"

/* Moves all that may hold an argument to or from the 208 bytes at sp. */
#define ARCH_MOVE_ARGUMENTS(pair, single) \
    pair " x0, x1, [sp]\n" pair " x2, x3, [sp, #16]\n" pair " x4, x5, [sp, #32]\n" \
    pair " x6, x7, [sp, #48]\n" single " x8, [sp, #64]\n" \
    pair " q0, q1, [sp, #80]\n" pair " q2, q3, [sp, #112]\n" \
    pair " q4, q5, [sp, #144]\n" pair " q6, q7, [sp, #176]\n"

/*
 * Exports `name`. It calls `choose` with its own arguments, then jumps to the address returned
 * as if the caller had gone there. For functions that return twice or on another stack.
 */
#define ARCH_DEFINE_FORWARDER(name, choose) \
    __asm__(".pushsection .text\n .p2align 2\n .globl " #name "\n .type " #name ", %function\n" \
            #name ":\n .cfi_startproc\n" ARCH_LANDING_PAD ARCH_ENTER_FRAME "sub sp, sp, #208\n" \
            ARCH_MOVE_ARGUMENTS("stp", "str") "bl " #choose "\n mov x16, x0\n" \
            ARCH_MOVE_ARGUMENTS("ldp", "ldr") ARCH_LEAVE_FRAME \
            "br x16\n .cfi_endproc\n .size " #name ", .-" #name "\n .popsection");
/* clang-format on */

/* Within `choose` itself: where the forwarded call will return to. */
#define ARCH_FORWARDED_CALLER() ((uintptr_t)((const uint64_t *)ARCH_STACK_AT_ENTRY())[208 / 8 + 1])
