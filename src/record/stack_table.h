/* Numbers modules, frames and stacks, and puts each in the journal before its first use. */
#pragma once

#include "record/journal/journal.h"
#include "report/schema.h"
#include "symbols/unwinder.h"

typedef struct StackTable StackTable;

StackTable *stack_table_new(Journal *journal);
void stack_table_free(StackTable *table);

/* Any thread may call this. */
guint32 stack_table_id(StackTable *table, const Backtrace *backtrace, StackSource source);
