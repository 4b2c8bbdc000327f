/* Numbers modules, frames and stacks, and puts each in the journal before its first use. */
#pragma once

#include "record/stacks/line_finder.h"
#include "report/schema.h"
#include "symbols/unwinder.h"

typedef struct StackTable StackTable;

/* New frames are handed to `lines`, unless that is NULL. */
StackTable *stack_table_new(Journal *journal, LineFinder *lines);
void stack_table_free(StackTable *table);

/* Any thread may call these three. A label is a frame that stands for what was not seen. */
CodeSite *stack_table_label(StackTable *table, const char *text);
void stack_table_add_frames(StackTable *table, const Backtrace *backtrace);
guint32 stack_table_id(StackTable *table, const Backtrace *backtrace, StackSource source);
/* No later stack gets the id of an earlier one, so that the journal can drop those. */
void stack_table_forget(StackTable *table);
