/* For the calls that a probe makes to a driver of its own accord. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "probe/probe.h"

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* At the end of the block, errno is as it is now. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern int __cxa_atexit(void (*handler)(void *), void *object, void *library);
extern void *__dso_handle;

/*
 * Has `handler` run at exit, perhaps twice, while the driver still works. Call it once a device or
 * a context exists, and from one file only. A driver's static objects that are made after that are
 * destroyed before an exit handler runs, but the main thread's destructors run before them all.
 */
static inline void run_before_driver_ends(void (*handler)(void *unused))
{
    KEEP_ERRNO;
    static _Atomic bool has_handler, has_destructor;
    if (!atomic_exchange(&has_handler, true))
        __cxa_atexit(handler, NULL, &__dso_handle);
    if (system_call(SYS_gettid) == system_call(SYS_getpid) &&
        !atomic_exchange(&has_destructor, true))
        __cxa_thread_atexit_impl(handler, NULL, &__dso_handle);
}
