/* Running work on several threads. */
#pragma once

#include <glib.h>

/* Calls `work` with each index below `count`, each on its own thread, and waits for them. */
void run_in_parallel(guint count, void (*work)(guint index, void *data), void *data);
