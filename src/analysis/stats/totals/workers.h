/* The processes that share a total. `weft` is one worker, and `weft-mpi` has one for each rank. */
#pragma once

#include <glib.h>

/* Worker 0 is the leader. A lone worker needs none of the functions. */
typedef struct {
    guint own_index, count;
    guint threads; /* that this worker may use */
    /* Between the leader and another worker. Packets arrive in order. */
    void (*send)(guint to, const GString *packet);
    void (*receive)(guint from, GString *packet);
    /* All workers call these together. The first gives them the leader's packet. */
    void (*broadcast)(GString *packet);
    void (*sum)(guint64 *numbers, size_t count);
} Workers;
