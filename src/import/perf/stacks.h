/* Turns a sample's callchain, branch records or copy of the stack into a numbered stack. */
#pragma once

#include "import/perf/kernel.h"
#include "import/perf/reader.h"
#include "record/stacks/stack_table.h"

typedef struct SampleStacks SampleStacks;

SampleStacks *sample_stacks_new(StackTable *table, RecordedKernel *kernel,
                                const PerfHeader *header);
void sample_stacks_free(SampleStacks *stacks);

guint32 sample_stacks_id(SampleStacks *stacks, const PerfDataRecord *record,
                         const PerfSample *sample, const AddressSpace *space);

/* Whether its samples have more than the interrupted instruction. */
gboolean event_has_stacks(const PerfEvent *event);
/* How many copies of a stack were of a processor that this build cannot unwind. */
guint64 sample_stacks_foreign_count(const SampleStacks *stacks);
