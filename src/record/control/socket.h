/*
 * How commands reach a session: one request and one reply, through a socket that bears its name.
 * The sockets lie in a folder that only their user can enter, and each side checks the other's
 * user.
 */
#pragma once

#include <glib.h>
#include <limits.h>

enum {
    CONTROL_VERSION = 1,
};

typedef enum {
    REQUEST_STATE,
    REQUEST_START,
    REQUEST_STOP,
    REQUEST_CANCEL,
    REQUEST_SNAPSHOT,
    REQUEST_SHUTDOWN,
} RequestKind;

typedef struct {
    guint32 version;
    guint32 kind;
    gboolean overwrite, prints_stats;
    gint32 kill_signal;
    guint32 umask;
    char report_path[PATH_MAX]; /* absolute */
} Request;

typedef struct {
    guint32 version;
    gboolean has_failed, prints_stats, is_recording;
    gint32 pid; /* of the program */
    gint64 age_ns, keep_last_ns;
    char report_path[PATH_MAX]; /* that was written, or is being recorded */
    char text[16384]; /* lines for the user, with any error last; for a state, the command */
} Reply;

typedef struct {
    int fd, folder_fd;
    char *folder, *name;
} Listener;

gboolean control_check_name(const char *name, GError **error);

/* Fails if a living session has the name. */
Listener *listener_new(const char *name, GError **error);
/* A connection of this user's that does not block, or -1. */
int listener_accept(const Listener *listener);
/* Makes the socket again, with the same descriptor, if something that tidies /tmp has removed it.
 */
void listener_restore(Listener *listener);
void listener_free(Listener *listener);

/* The names of the living sessions, sorted. What dead ones left behind is removed. */
GStrv control_list(GError **error);
/* Waits for the reply, for ever if `patience_ms` is 0. A reply that tells of a failure is TRUE. */
gboolean control_call(const char *name, Request *request, int patience_ms, Reply *reply,
                      GError **error);
