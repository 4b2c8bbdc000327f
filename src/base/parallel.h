/* Running work on several threads. */
#pragma once

#include <glib.h>

/* Calls `work` with each index below `count`, each on its own thread, and waits for them. */
void run_in_parallel(guint count, void (*work)(guint index, void *data), void *data);

/* Cuts the numbers below `count` into a run for each core, or into fewer if they are few. */
void run_on_shares(size_t count, void (*work)(size_t first, size_t end, void *data), void *data);

/* Calls `work` with each index below `count`. The cores take them in turn. */
void run_in_turns(guint count, void (*work)(guint index, void *data), void *data);
