/* Copying the calling thread's stack without ever touching memory that may not be there. */
#include "probe/core/core.h"

enum {
    /* The kernel keeps other mappings at least twice this far below the first thread's stack. */
    FIRST_STACK_BYTES = 64 << 20,
    /* More than glibc's descriptor of a thread, which counts towards the size of its stack. */
    DESCRIPTOR_BYTES = 8192,
    /* More than the frames that call a thread's function: glibc's alone, or a sanitizer's too. */
    LIBC_ROOT_BYTES = 512,
    ANY_ROOT_BYTES = 2048,
    /* glibc's functions for threads lie this close together, in the middle of the library. */
    THREAD_CODE_BYTES = 64 << 10,
};

extern void *__libc_stack_end;

/* Only glibc knows how much room it gives to thread-local variables. If it won't say, all. */
static size_t bytes_above_descriptor(size_t stack_size)
{
    if (!ARCH_TLS_ABOVE_DESCRIPTOR)
        return 0;
    size_t size = stack_size, alignment = 0;
    void (*ask)(size_t *, size_t *) = weft_next_symbol("_dl_get_tls_static_info", NULL);
    if ((void *)ask != (void *)missing_function)
        ask(&size, &alignment);
    return size + alignment;
}

/* glibc puts a thread's descriptor and its thread-local variables at the top of its stack. */
void stack_begin_thread(size_t size, uintptr_t caller, uintptr_t caller_sp)
{
    uintptr_t descriptor = (uintptr_t)pthread_self();
    bool is_called_by_libc =
        caller - (uintptr_t)NEXT(pthread_self) + THREAD_CODE_BYTES < 2 * THREAD_CODE_BYTES;
    uintptr_t above_root = caller_sp + (is_called_by_libc ? LIBC_ROOT_BYTES : ANY_ROOT_BYTES);
    weft_thread.stack_low = descriptor + DESCRIPTOR_BYTES + bytes_above_descriptor(size) - size;
    weft_thread.stack_high = above_root < descriptor ? above_root : descriptor;
}

size_t weft_stack_above(uintptr_t sp)
{
    if (sp >= weft_thread.stack_low && sp < weft_thread.stack_high)
        return weft_thread.stack_high - sp;
    size_t in_first = (uintptr_t)__libc_stack_end - sp;
    return in_first < FIRST_STACK_BYTES ? in_first : 0;
}

uint32_t weft_stack_size(uintptr_t sp)
{
    size_t size = weft_stack_above(sp);
    return size && size < MAX_STACK_BYTES ? size & ~7U : MAX_STACK_BYTES;
}

/* Even a thread's own stack may have guard pages in it, between coroutines. */
static uint32_t copy_both_ends(char *to, uintptr_t sp, uintptr_t top)
{
    uint64_t far = (top & ~7UL) - FAR_STACK_BYTES;
    uint32_t near = read_own_memory(to, (const void *)sp, NEAR_STACK_BYTES) & ~7U;
    if (near < NEAR_STACK_BYTES ||
        read_own_memory(to + near, (const void *)far, FAR_STACK_BYTES) < FAR_STACK_BYTES)
        return near;
    *(uint64_t *)(to + MAX_WHOLE_STACK_BYTES) = far;
    return MAX_STACK_BYTES;
}

/* The page at the top is in use, and so is that of a caller just above us. */
static bool is_all_in_use(uintptr_t sp, uintptr_t top)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return sp - here < SMALLEST_PAGE && sp % SMALLEST_PAGE &&
           (top - 1) / SMALLEST_PAGE - sp / SMALLEST_PAGE <= 1;
}

uint32_t weft_stack_copy(void *to, uintptr_t sp, uint32_t size)
{
    size_t known = weft_stack_above(sp);
    if (size && size == (known & ~7UL) && is_all_in_use(sp, sp + known)) {
        arch_copy(to, (const void *)sp, size);
        return size;
    }
    if (known && size == MAX_STACK_BYTES)
        return copy_both_ends(to, sp, sp + known);
    size = size < MAX_WHOLE_STACK_BYTES ? size : MAX_WHOLE_STACK_BYTES;
    return (known ? read_own_memory : weft_read_memory)(to, (const void *)sp, size) & ~7U;
}
