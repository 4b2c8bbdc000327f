/* Passes on to the program the signals that were sent to weft alone. */
#pragma once

#include <glib.h>
#include <signal.h>

typedef struct {
    sigset_t original_mask;
    int fd; /* readable when signals_next has something */
    pid_t witness;
    int witness_socket;
} Signals;

gboolean signals_init(Signals *signals, GError **error);
/* Comes next: it forks, and what it forks must inherit no thread, lock or socket. */
gboolean signals_add_witness(Signals *signals, GError **error);
void signals_deinit(Signals *signals);

/* The next signal, or 0. `reached_program` tells whether the program got it too, if there is a
 * witness. */
int signals_next(Signals *signals, gboolean *reached_program);
/* Whether weft was started with it ignored, as under nohup. */
gboolean signals_ignored(int number);
