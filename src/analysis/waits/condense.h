/*
 * Shares and waits as a person wants them told: code without symbols goes by its file's name, and
 * what then reads the same is added up. Each takes parts, and returns a new array, largest first.
 */
#pragma once

#include "analysis/waits/groups.h"
#include "analysis/waits/shares.h"

/* The cause of waits for a CPU that the program's own threads had. */
#define OWN_THREADS "[its own threads]"

Array *shares_condensed(Report *report, const Array *parts);
/* Waits for a CPU or Python's GIL have no waiter, and the cause of a child's is its program. */
Array *groups_condensed(const Waits *waits, const Array *parts);
/* PathShare, by the name of the process whose threads or GPU work the path runs through. */
Array *shares_by_program(const Waits *waits, const Array *parts);
