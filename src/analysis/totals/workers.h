/* The processes that share a job. `weft` is a team of one, and `weft-mpi` has a member a rank. */
#pragma once

#include <glib.h>

/* Member 0 leads. A team of one needs no functions. */
typedef struct {
    guint member, size;
    guint threads; /* that this member may use */
    /* Between the leader and another member. Packets arrive in order. */
    void (*send)(guint to, const GString *packet);
    void (*receive)(guint from, GString *packet);
    /* All members call these together. The first gives them the leader's packet. */
    void (*broadcast)(GString *packet);
    void (*sum)(guint64 *numbers, size_t count);
} Team;
