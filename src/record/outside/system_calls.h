/* The system calls in which a thread may be found waiting, and how to read their arguments. */
#pragma once

#include <glib.h>

typedef enum {
    CALL_FOR_NOTHING, /* that its arguments name */
    CALL_ON_DESCRIPTOR,
    CALL_ON_PATH,
    CALL_POLL,
    CALL_SELECT,
    CALL_EPOLL,
    CALL_FUTEX,
    CALL_FLOCK,
    CALL_FCNTL,
    CALL_FOR_CHILD,
    CALL_FOR_SIGNAL,
} CallShape;

typedef enum {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_TIMEVAL,
    TIMEOUT_UNKNOWN, /* it has one */
} TimeoutForm;

typedef struct {
    gint64 number;
    const char *name;
    CallShape shape;
    int subject; /* which argument holds the descriptor, the path or the pid */
    TimeoutForm timeout_form;
    int timeout; /* likewise */
} SystemCallType;

/* NULL for one that seldom waits. */
const SystemCallType *system_call_type(gint64 number);
