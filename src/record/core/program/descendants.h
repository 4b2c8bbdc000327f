/*
 * The processes that a program has left running. weft does not adopt orphans, since a program may
 * be waiting to see init become its parent, so it finds them in /proc.
 */
#pragma once

#include "base/containers/array.h"

typedef struct {
    gint64 since;       /* when the program started, in the ticks of /proc/PID/stat */
    const char *marker; /* an entry that the program's processes have in their environment */
    Array *found;       /* pids, at the last search */
} Descendants;

void descendants_init(Descendants *descendants, guint32 program_pid, const char *marker);
void descendants_deinit(Descendants *descendants);

/* `known` has the pids that the recording takes to be alive. Their children count too. */
gboolean descendants_remain(Descendants *descendants, const Array *known);
void descendants_signal(Descendants *descendants, const Array *known, int number);
