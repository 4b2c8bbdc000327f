/* The recorder's end of wire/session.h: the socket, the shared pages and the doorbell. */
#pragma once

#include "record/core/clock.h"
#include "wire/ring.h"

/* A process that has just been given an arena. */
typedef struct {
    guint32 pid;
    gint64 time;
    ArenaHeader *arena; /* mapped as far as its first ring; the taker unmaps it */
    guint32 ring_limit;
    char *name; /* these two only if the session reads /proc */
    guint64 birth;
    char *maps;
} Arrival;

void arrival_free(Arrival *arrival);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arrival, arrival_free)

typedef struct Session Session;

/* Starts no thread, so the caller can still fork. The calling thread must outlive the recording. */
Session *session_new(GError **error);
/* Tells the probes to stop. */
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* The value of SESSION_VARIABLE. */
const char *session_name(const Session *session);
SessionControl *session_control(Session *session);
/* To be filled in before session_start. */
SessionConfig *session_config(Session *session);

gboolean session_start(Session *session, const Clock *clock, GError **error);

/* Readable when a probe has rung; session_answer makes it ready for the next ring. */
int session_doorbell_fd(const Session *session);
void session_answer(Session *session);
/* NULL if there is none. */
Arrival *session_take_arrival(Session *session);
