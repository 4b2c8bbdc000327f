/* The rank that a launcher such as torchrun, mpirun or srun gives a process in its environment. */
#pragma once

#include <glib.h>

typedef struct {
    const char *variable; /* static; NULL if it has no rank */
    gint64 rank;
} LaunchRank;

/* `environment` has NAME=VALUE texts, and ends with NULL. */
LaunchRank launch_rank_of(const char *const *environment);

/*
 * Launchers nest, as when srun starts a torchrun on each node, and the innermost gives the real
 * ranks. This is greater for the variable of an inner one, and 0 for NULL or an unknown name.
 */
int launch_rank_precedence(const char *variable);
