/* Serves the viewer for one report, on loopback only, from threads of its own. */
#pragma once

#include "server/answers.h"

typedef struct Server Server;

/* Port 0 picks a free one. The report must outlive the server. */
Server *server_start(Report *report, Answers answers, guint16 port, GError **error);
/* Waits for whatever keeps it busy. */
void server_stop(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_stop)

/* Whether it is indexing or answering. */
gboolean server_is_busy(const Server *server);

/* It holds the access token, so whoever has it can read the report. */
const char *server_url(const Server *server);
