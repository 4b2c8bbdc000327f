/* The kernel that a perf.data was recorded under: where its code lay, and what it is called. */
#pragma once

#include "import/binaries.h"
#include "import/perf/header.h"
#include "symbols/unwinder.h"

typedef struct RecordedKernel RecordedKernel;

RecordedKernel *recorded_kernel_new(Import *import, const PerfHeader *header, Binaries *binaries);
void recorded_kernel_free(RecordedKernel *kernel);

/* The kernel itself or a module. For the kernel, `offset` is the address of a symbol in `path`. */
void recorded_kernel_map(RecordedKernel *kernel, Mapping place, const RecordedFile *file);
/* Code that came later, such as a BPF program. */
void recorded_kernel_add_symbol(RecordedKernel *kernel, Mapping place, const char *name);

CodeSite *recorded_kernel_site(RecordedKernel *kernel, Unwinder *unwinder, guint64 address);
/* NULL if unknown. The caller frees it. */
char *recorded_kernel_name(RecordedKernel *kernel, guint64 address);
