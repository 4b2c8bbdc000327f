/* Copying the calling thread's stack without ever touching memory that may not be there. */
#include <errno.h>
#include <sys/uio.h>

#include "probe/core/core.h"

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_STACK = 256 << 20,
};

extern void *__libc_stack_end;

/* glibc puts a thread's descriptor at the top of its stack; the first thread's lies far below. */
static uintptr_t stack_top(uintptr_t sp)
{
    uintptr_t descriptor = (uintptr_t)pthread_self();
    return sp < descriptor ? descriptor : (uintptr_t)__libc_stack_end;
}

/* The kernel reads the mask before it refuses the request, and no sandbox forbids this call. */
static bool is_readable(uintptr_t page)
{
    return system_call(SYS_rt_sigprocmask, -1, page, 0, sizeof(uint64_t)) == -EINVAL;
}

/* False on a coroutine's or a signal handler's stack, whose end is unknown. */
static bool is_on_own_stack(uintptr_t sp)
{
    ProbeThread *thread = &weft_thread;
    uintptr_t top = stack_top(sp);
    if (top - sp > LARGEST_STACK || sp < thread->stack_floor)
        return false;
    if (top - thread->stack_low > LARGEST_STACK)
        thread->stack_low = top & -(uintptr_t)SMALLEST_PAGE;
    while (sp < thread->stack_low) {
        if (!is_readable(thread->stack_low - SMALLEST_PAGE)) {
            thread->stack_floor = thread->stack_low;
            return false;
        }
        thread->stack_low -= SMALLEST_PAGE;
    }
    return true;
}

uint32_t weft_stack_size(uintptr_t sp)
{
    uintptr_t size = stack_top(sp) - sp;
    return size < MAX_STACK_BYTES ? size & ~7U : MAX_STACK_BYTES;
}

uint32_t weft_stack_copy(void *to, uintptr_t sp, uint32_t size)
{
    if (is_on_own_stack(sp)) {
        arch_copy(to, (const void *)sp, size);
        return size;
    }
    struct iovec local = {to, size}, remote = {(void *)sp, size};
    long copied = system_call(SYS_process_vm_readv, system_call(SYS_gettid), &local, 1, &remote, 1);
    return copied > 0 ? copied & ~7U : 0;
}
