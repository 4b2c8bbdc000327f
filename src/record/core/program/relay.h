/*
 * --capture-output: a process that passes the program's output on and sends weft a copy. It is not
 * a thread of weft's, so the program keeps its output if weft is killed.
 */
#pragma once

#include "record/core/recording.h"

typedef struct {
    int program_fds[2]; /* the program's standard output and error */
    int copies_fd;      /* -1 once the relay has ended */
    guint64 stored[2];
} Relay;

/* Forks, so it comes before any thread, lock or socket. */
Relay *relay_new(GError **error);
void relay_free(Relay *relay);

/* Once the program holds them. */
void relay_close_program_fds(Relay *relay);
void relay_drain(Relay *relay, Recording *recording);
