/* What C cannot say: the counter, system calls, and jumps that leave no frame. */
#pragma once

#include <linux/audit.h>
#include <stddef.h>
#include <stdint.h>

/* Where the kernel keeps time by this source, it has checked that all CPUs' counters agree. */
#define ARCH_CLOCK_SOURCE "tsc"
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_FORK_CALL SYS_fork
/* From this Linux on, a CPU-time timer fires only on the way back to user code. */
#define ARCH_DEFERS_TIMERS_SINCE "5.9"

enum {
    ARCH_LARGEST_PAGE = 4096,
    /* Where a thread's id lies in what its pthread_t points to. */
    ARCH_GLIBC_TID_OFFSET = 720,
    ARCH_MUSL_TID_OFFSET = 48,
    ARCH_TLS_ABOVE_DESCRIPTOR = 0,
    /* Enough for a signal's frame and the sampler. */
    ARCH_SIGNAL_STACK_BYTES = 8192,
};

static inline uint64_t arch_counter(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void arch_prefetch_for_writing(const void *address)
{
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/* Returns -errno on failure, leaves errno alone, and is no cancellation point. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void arch_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void *arch_resolve_indirect(void *resolver)
{
    return ((void *(*)(void))resolver)();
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
    __asm__(".pushsection .text\n nop\n .globl " #name "\n .hidden " #name "\n" #name ":\n" \
            "movq $15, %rax\n syscall\n .popsection"); \
    void name(void);

#define ARCH_PUSH(name) "push %" name "\n .cfi_adjust_cfa_offset 8\n"
#define ARCH_POP(name) "pop %" name "\n .cfi_adjust_cfa_offset -8\n"

/*
 * Exports `name`. It calls `choose` with its own arguments, then jumps to the address returned
 * as if the caller had gone there. For functions that return twice or on another stack.
 * `choose` may spoil floating-point arguments: functions that take some need thunks.h.
 */
/* clang-format off */
#define ARCH_DEFINE_FORWARDER(name, choose) \
    __asm__(".pushsection .text\n .globl " #name "\n .type " #name ", @function\n" #name ":\n" \
            ".cfi_startproc\n endbr64\n" \
            ARCH_PUSH("rdi") ARCH_PUSH("rsi") ARCH_PUSH("rdx") ARCH_PUSH("rcx") \
            ARCH_PUSH("r8") ARCH_PUSH("r9") ARCH_PUSH("rax") \
            "call " #choose "\n mov %rax, %r11\n" \
            ARCH_POP("rax") ARCH_POP("r9") ARCH_POP("r8") \
            ARCH_POP("rcx") ARCH_POP("rdx") ARCH_POP("rsi") ARCH_POP("rdi") \
            "jmp *%r11\n .cfi_endproc\n .size " #name ", .-" #name "\n .popsection");
/* clang-format on */

/* Within `choose` itself: where the forwarded call will return to. */
#define ARCH_FORWARDED_CALLER() (((const uintptr_t *)__builtin_dwarf_cfa())[7])
