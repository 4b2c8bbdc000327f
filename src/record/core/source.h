/*
 * What every source of events offers to the loop. To add one, define a SourceType and list it in
 * sources/sources.c. Only `create` and `free` must be given, and only the loop's thread calls them.
 */
#pragma once

#include <poll.h>

#include "record/core/recording.h"

/* What is recorded: a program that weft launches, or processes that were running already. */
typedef struct {
    pid_t pid; /* of the first process; for a launch, 0 until it has been forked */
    GStrv command;
    Array *running;   /* the SystemId of each thread that weft attaches to; NULL for a launch */
    gint64 stop_time; /* when the recording ends at the latest */

    /* The rest concern a launch, and sources may fill them in. */
    GStrv environment;
    GStrv environment_with_probes; /* NULL without them */
    gboolean gets_probes;  /* settled by `start`, since the fork comes before that is known */
    char *marker;          /* an entry that the environment of all its descendants has */
    const int *output_fds; /* for its standard output and error, or NULL */
} Target;

typedef struct {
    /* Before the fork, and before any thread. NULL without an error if it is not wanted. */
    void *(*create)(Recording *recording, Target *target, GError **error);
    /* The target waits to run. FALSE without an error if it is not to be used after all. */
    gboolean (*open)(void *source, const Target *target, GError **error);
    /* All are open, and the recording is ready for events. It may start threads. */
    gboolean (*start)(void *source, Target *target, GError **error);

    /* Appends a struct pollfd for each descriptor that asks for a pass when it is readable. */
    void (*add_fds)(void *source, Array *fds);
    /* When it needs a pass even if none is. */
    gint64 (*deadline)(void *source);
    /* Where the program makes events fastest, so that the recorder keeps away, or -1. */
    int (*busy_cpu)(void *source);

    /* Between passes. It starts as `is_switched_on` says, and while off costs the program little.
     */
    void (*switch_on)(void *source, gboolean on);
    /* Whether the program is waiting to open the window. */
    gboolean (*needs_switch_on)(void *source);

    /*
     * A pass is these steps, each for all sources in turn, so that every event meets a known window
     * and known mappings. `mark` fixes how far `drain` will go, before the clock is read.
     */
    void (*mark)(void *source);
    void (*move_window)(void *source);
    void (*window_opens)(void *source); /* for a new report, and the journal is about to say so */
    void (*drain)(void *source, gint64 now);
    /* After some passes and after the last: looks at the threads from outside. */
    void (*inspect)(void *source, gint64 blocked_since, gint64 now);

    /* After a drain: the process has ended, and /proc is about to forget it. */
    void (*process_ended)(void *source, pid_t pid);
    /* Whether the recording should go on for its sake when no process is left. */
    gboolean (*expects_more)(void *source);
    /* A report is due. Asks for events that are held back, and is FALSE once none are. */
    gboolean (*flush)(void *source);
    /* Tells what was lost or missed. */
    void (*finish)(void *source);
    void (*free)(void *source);
} SourceType;

static inline void source_add_fd(Array *fds, int fd)
{
    struct pollfd entry = {fd, POLLIN};
    array_add(fds, entry);
}
