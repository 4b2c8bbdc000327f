/* The environment of a program that this one starts: with weft's variables, or without them. */
#pragma once

#include "probe/core/core.h"

#define PRELOAD "LD_PRELOAD="

#define FOR_EACH_ENTRY(entry, list) \
    for (const char *entry = list; *entry; entry += text_length(entry, SIZE_MAX) + 1)

typedef char *const *Strings;

/* The entry with the same name as `variable`, which is NAME= or NAME=value. NULL if there is none.
 */
const char *environment_find(Strings environment, const char *variable);
/* False if it has another session's variable: a weft inside this one is starting its program. */
bool environment_is_ours(Strings environment);
bool environment_lacks_preload(Strings environment);
/* Whether any of weft's variables is missing. The process must have joined. */
bool environment_lacks_probes(Strings environment);

/* The bytes of memory that each of the next three needs. */
size_t environment_copy_size(Strings environment);
/* Unless `filters` is negative, the copy approves of that many seccomp filters. */
Strings environment_with_probes(Strings environment, int filters, void *memory);
Strings environment_without_probes(Strings environment, void *memory);
/*
 * For a program that is known to load the probes. Expanding ${PLATFORM} costs a short process 5% of
 * its time, so slashes take its place, until that program's own probe puts it back.
 */
Strings environment_without_platform(Strings environment, void *memory);
void environment_restore_platform(void);

/* Empties weft's part of the process's own LD_PRELOAD, and its session. No reader is disturbed. */
void environment_disarm_own(void);
