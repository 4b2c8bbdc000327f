/* Arenas that are made ahead, so that a new process need not wait for the recorder. */
#pragma once

#include "record/core/clock.h"
#include "record/sources/probes/arrival.h"

typedef struct Spares Spares;

Spares *spares_new(SessionConfig *config, SessionControl *control);
void spares_free(Spares *spares);

/* Adds an Arrival to `arrivals` for each that has been taken. */
void spares_collect(Spares *spares, Clock *clock, GPtrArray *arrivals);
/* Replaces those. The stock grows with the number of processes that have `arrived` in a pass. */
void spares_restock(Spares *spares, guint arrived);
