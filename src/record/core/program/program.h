/* The profiled program as a child: starting it, waiting for it and ending it. */
#pragma once

#include <glib.h>
#include <signal.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* Takes `environment`, and returns it with each NAME=value of `variables`, which may be NULL. */
GStrv environment_with(GStrv environment, char *const *variables);

typedef struct {
    const char *name;
    pid_t pid;
    int control; /* to the child, until it has run the program */
    gboolean exited;
    int status;    /* as a shell would give it */
    int killed_by; /* a signal, or 0 */
} Program;

typedef struct {
    GStrv command;
    GStrv environment;
    GStrv environment_with_probes;
    const sigset_t *signal_mask;
    const int *output_fds; /* for standard output and error, or NULL */
} Launch;

/* Forks a child that waits, so that perf events can be attached before it runs anything. */
gboolean program_prepare(Program *program, const Launch *launch, GError **error);
/* Lets the child run the program. On failure, `status` tells why as a shell would. */
gboolean program_release(Program *program, gboolean with_probes, GError **error);
/* Ends a child that was never released. */
void program_deinit(Program *program);

/* A child that has ended and is not yet reaped, or 0. As process 1, weft has others too. */
pid_t program_ended_child(void);
void program_reap(Program *program, pid_t child);

/* If the program has suspended itself, does the same until the shell continues the job. */
void program_follow_stop(const Program *program);
