/* The recorder's end of a session: it takes commands in turn, and says why one does not apply. */
#pragma once

#include "record/control/reporter.h"

typedef struct Controller Controller;

Controller *controller_new(Loop *loop, Reporter *reporter, const Target *target, GError **error);
void controller_free(Controller *controller);
/* Tells the user how to drive the session, once the program runs. */
void controller_announce(const Controller *controller);

/* Readable when someone calls. */
int controller_fd(const Controller *controller);
/* Whether a client is waiting for its turn. */
gboolean controller_has_clients(const Controller *controller);
/* After each pass. A shutdown finishes the window. */
void controller_serve(Controller *controller, gint64 now);
/* The recording has ended, with that last report: answers all who are waiting. */
void controller_finish(Controller *controller, const Outcome *outcome);
