/*
 * Shares and waits as a person wants them told: code without symbols goes by its file's name, and
 * what then reads the same is added up. Each takes parts, and returns a new array, largest first.
 */
#pragma once

#include "analysis/waits/groups.h"
#include "analysis/waits/shares.h"

/* The cause of waits for a CPU that the program's own threads had. */
#define OWN_THREADS "[its own threads]"

GArray *shares_condensed(Report *report, const GArray *parts);
/* Waits for a CPU or Python's GIL have no waiter, and the cause of a child's is its program. */
GArray *groups_condensed(const Waits *waits, const GArray *parts);
/* PathShare, by the name of the process whose threads or GPU work the path runs through. */
GArray *shares_by_program(const Waits *waits, const GArray *parts);
