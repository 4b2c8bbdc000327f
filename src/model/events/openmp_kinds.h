#pragma once

#include "report/schema.h"

/* OpenMP 5.1 added three kinds. weft writes them as the older ones, but an export may not. */
static inline gboolean openmp_sync_is_barrier(gint64 kind)
{
    const gint64 implicit_workshare = 8, teams = 10;
    return kind <= OPENMP_LAST_BARRIER || (kind >= implicit_workshare && kind <= teams);
}
