/*
 * Whether a program that is about to be started could load the probes without harm. The probes
 * ask before each exec, and the recorder for the first program, so both link loadable.c. It uses
 * nothing of libc, and is safe after vfork.
 */
#pragma once

#include "wire/session.h"

/* Each side has its own. It returns -errno on failure. */
long weft_system_call(long number, long a, long b, long c, long d, long e, long f)
    __attribute__((visibility("default")));

#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    weft_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define system_call(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* A program, as execveat names it. */
typedef struct {
    int folder;
    const char *path;   /* empty if `folder` is the file itself */
    const char *search; /* the folders in which to look for a name without a slash, or NULL */
} Executable;

/* What execvp searches when PATH is not set. */
#define DEFAULT_SEARCH "/bin:/usr/bin"

/* In LD_PRELOAD, where it keeps the probes from other C libraries: see src/probe/CMakeLists.txt. */
#define PLATFORM_FOLDER "/${PLATFORM}/"

typedef struct {
    bool exists;
    bool has_our_loader; /* the recorder's own, and nothing is left in doubt */
    Gap gap;             /* what is wrong with it, or with this process */
} Loadable;

Loadable loadable_check(const SessionConfig *config, Executable program);
/*
 * Counts a program under its gap, or with GAP_NONE among those that should join. Returns the count,
 * to be lowered if the program does not start after all, or NULL.
 */
_Atomic int32_t *loadable_note_gap(SessionControl *control, Gap gap, const char *path);

enum {
    /* weft takes at most one part in this many of a limit on address space or data... */
    MEMORY_LIMIT_PARTS = 256,
    /* ...and needs this much for its libraries, the session and one small ring. */
    LEAST_MAPPED_BYTES = 1 << 20,
};

/* How many bytes weft may map in this process, or UINT64_MAX. */
uint64_t loadable_memory_allowance(void);
/* How many seccomp filters this thread has, or 0 if /proc does not say. */
uint32_t loadable_filter_count(void);
/* Tells one network namespace from another; 0 before Linux 5.14. */
uint64_t loadable_network_namespace(void);
