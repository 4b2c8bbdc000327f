/* Finding the file that holds a stripped binary's symbols, in the places that gdb looks. */
#pragma once

#include <gelf.h>

/* Where distributions put it. `id` has at least two digits. */
char *debug_file_path_by_id(const char *id);
/* In perf's cache of build ids: "elf", "debug", "vdso" or "kallsyms". Old versions had no `name`.
 */
char *perf_cache_path(const char *id, const char *name);

/*
 * An open descriptor of a file that is known to match `elf`, or -1. If `path` begins with
 * /proc/PID/root, that root is searched too.
 */
int debug_file_open(Elf *elf, const char *path);
