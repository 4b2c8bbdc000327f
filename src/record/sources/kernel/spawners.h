/*
 * When the kernel switches between related threads, it saves work by having them trade their perf
 * events. A child that ends then takes its parent's progress towards the next sample with it, and a
 * thread that starts one short child after another is never sampled. An event that children do not
 * inherit stops the trade, for that thread alone, and all others keep their cheap switches.
 */
#pragma once

#include <glib.h>

enum {
    /* How many children a thread must have lost. */
    SPAWNER_CHILDREN = 4,
};

/* From a tid to its event, which is closed when it is removed. */
GHashTable *spawners_new(void);
void spawners_add(GHashTable *spawners, guint32 tid);
