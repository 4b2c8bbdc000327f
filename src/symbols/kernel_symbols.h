/*
 * The names of the running kernel's functions. The kernel takes longer to list them than weft takes
 * for all else in a short run, so the part that cannot change until the next boot is cached.
 */
#pragma once

#include <glib.h>

typedef struct KernelSymbols KernelSymbols;

/* `list` is /proc/kallsyms, and is read when a name is first asked for. `cache` may be NULL. */
KernelSymbols *kernel_symbols_new(const char *list, const char *cache, guint64 boot_id);
void kernel_symbols_free(KernelSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelSymbols, kernel_symbols_free)

/* NULL if `address` has no name. */
char *kernel_symbols_name(KernelSymbols *symbols, guint64 address);
