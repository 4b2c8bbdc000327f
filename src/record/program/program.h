/* The profiled program as a child: starting it, waiting for it and ending it. */
#pragma once

#include <glib.h>
#include <signal.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

typedef struct {
    const char *name;
    pid_t pid;
    int control; /* to the child, until it has run the program */
    gboolean exited;
    int status; /* as a shell would give it */
} Program;

typedef struct {
    GStrv command;
    GStrv environment;
    const sigset_t *signal_mask;
    const int *output_fds; /* for standard output and error, or NULL */
} Launch;

/* Forks a child that waits, so that perf events can be attached before it runs anything. */
gboolean program_prepare(Program *program, const Launch *launch, GError **error);
/* Lets the child run the program. On failure, `status` tells why as a shell would. */
gboolean program_release(Program *program, GError **error);
/* Ends a child that was never released. */
void program_deinit(Program *program);

/* A child that has ended and is not yet reaped; 0 if none has, and -1 if there are no children. */
pid_t program_ended_child(void);
void program_reap(Program *program, pid_t child);

/* Signals all of weft's descendants, except the `spared_count` in `spared`. */
void program_signal_all(int number, const pid_t *spared, size_t spared_count);
