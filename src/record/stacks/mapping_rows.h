/* WEFT_MAPPINGS: where a process has the code of each file. Only sampled processes get rows. */
#pragma once

#include "record/journal/rows.h"
#include "symbols/address_space.h"

/* Adds the mappings of `space` that have no row yet. Only the draining thread may call this. */
void mapping_rows_add(Rows *rows, guint32 pid, AddressSpace *space);
