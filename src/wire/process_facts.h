/* What a process tells of itself. It lies in the first page of its arena, so it costs no ring. */
#pragma once

#include "wire/ring.h"

enum {
    PROCESS_FACTS_OFFSET = 384,
    MAX_COMMAND_BYTES = 60 << 10,
};

typedef struct {
    _Atomic uint32_t has_begun; /* stored after all but the next three */
    _Atomic uint32_t has_ended; /* stored after the next two */
    uint64_t peak_rss_kib;      /* 0 if /proc did not tell */
    char title[256];            /* its first argument at the end, if it has rewritten that */

    uint64_t join_start, join_end; /* ticks */
    uint32_t parent;               /* as the process sees it */
    uint8_t is_fork; /* it runs its parent's program, and tells nothing of what follows */
    uint8_t is_cut;  /* the last words did not fit */
    uint32_t variables_size, command_size;
    char variables[1024];            /* those that may give it a rank, each with a NUL */
    char command[MAX_COMMAND_BYTES]; /* its arguments, likewise */
} ProcessFacts;

_Static_assert(sizeof(ArenaHeader) <= PROCESS_FACTS_OFFSET &&
                   PROCESS_FACTS_OFFSET + sizeof(ProcessFacts) <= WIRE_PAGE,
               "");

static inline ProcessFacts *process_facts_in(ArenaHeader *header)
{
    return (ProcessFacts *)((char *)header + PROCESS_FACTS_OFFSET);
}
