/* Why a program was not watched, or only in part. Probes note it, and the recorder tells of it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    GAP_NONE,
    /* These programs ignore weft's variables, and pass them on to their children. */
    GAP_STATIC,
    GAP_SETUID,
    /* These are started without the variables. */
    GAP_MUSL,
    GAP_OTHER_LOADER,
    GAP_32_BIT,
    GAP_OTHER_PROCESSOR,
    GAP_FOLDER_ABSENT,
    GAP_FOLDER_DENIED,
    GAP_NETWORK_NAMESPACE,
    GAP_SECCOMP,
    GAP_MEMORY_LIMIT,
    GAP_VALGRIND,
    GAP_PARENT_STOPPED,
    /* These arise in a program that has the probes. */
    GAP_CALLS_FORBIDDEN,
    GAP_SAMPLES_FORBIDDEN,
    GAP_CLOCK_FORBIDDEN,
    GAP_MEMORY_SHORT,
    GAP_SIGNAL_STACK,
    GAP_PYTHON_UNKNOWN,
    GAP_PYTHON_UNREADABLE,
    GAP_COUNT,
} Gap;

static inline bool gap_forbids_variables(Gap gap)
{
    return gap > GAP_SETUID;
}

enum {
    GAP_NAMES = 8,
    GAP_NAME_BYTES = 60,
};

typedef struct {
    _Atomic int32_t count; /* 0 while the name is being written, or after a launch has failed */
    char name[GAP_NAME_BYTES];
} GapName;

/* The first few programs that have one kind of gap. */
typedef struct {
    _Atomic uint32_t used; /* more than GAP_NAMES if some found no room */
    GapName names[GAP_NAMES];
} GapNames;
