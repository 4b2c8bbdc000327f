/* The memory files that the recorder shares with processes. */
#pragma once

#include <glib.h>

#include "wire/ring.h"

/* An arena, and the process that has just got it. */
typedef struct {
    guint32 pid;
    gint64 time;
    ArenaHeader *arena; /* mapped as far as its first ring; the taker unmaps it */
    guint32 ring_limit;
    char *name; /* these three only if the session reads /proc */
    guint64 birth;
    char *maps;
} Arrival;

/* With a new arena and no process yet, or NULL. The caller closes `fd`. */
Arrival *arrival_new(guint32 ring_limit, int *fd);
void arrival_free(Arrival *arrival);

/* Maps the start of a new file. On failure it returns NULL and sets errno, and `fd` is -1. */
void *shared_file_new(const char *name, size_t file_size, size_t mapped_size, int *fd);
/* Lets processes take the file through /proc, until we close any descriptor of it. */
gboolean shared_file_lock(int fd);
