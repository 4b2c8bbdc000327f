/* What another process's descriptors refer to, and which processes have their other ends. */
#pragma once

#include <glib.h>

#include "base/containers/array.h"
#include "report/wait_objects.h"

typedef struct {
    WaitObject kind; /* NONE for a file or a folder */
    guint64 inode;
    char *name;             /* a path or an address, or as /proc has it. NULL if it is not open */
    gboolean is_named;      /* by a path or an address */
    guint64 peer;           /* the inode of a pipe's or a socket's other end, or 0 */
    gboolean leads_outside; /* to a device or another host */
} Descriptor;

typedef struct Descriptors Descriptors;

/* `list_processes` gives the pids among which other ends are looked for. */
Descriptors *descriptors_new(Array *(*list_processes)(void *data), void *data);
void descriptors_free(Descriptors *descriptors);

/* The caller frees its name. This never waits for a file server. */
Descriptor descriptors_describe(Descriptors *descriptors, guint32 tid, int fd);
/* Appends the pids that have its other end. FALSE if that is not known. */
gboolean descriptors_find_peers(Descriptors *descriptors, guint32 pid, const Descriptor *descriptor,
                                Array *pids);
/* The process whose lock on that file `pid` waits for, or 0, by the text of /proc/locks. */
guint32 file_lock_holder(const char *locks, guint32 pid, guint64 inode);
