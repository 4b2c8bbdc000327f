/* The recorder's end of wire/session.h: the socket, the shared pages and the doorbell. */
#pragma once

#include "record/core/clock.h"
#include "record/sources/probes/arrival.h"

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

gboolean session_start(Session *session, Clock *clock, GError **error);

/* Readable when a probe has rung; session_answer makes it ready for the next ring. */
int session_doorbell_fd(const Session *session);
void session_answer(Session *session);
/* Those since the last call, in their order. The caller frees each. */
GPtrArray *session_take_arrivals(Session *session);
