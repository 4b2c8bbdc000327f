/* Plays a log's events in order, and writes them and what they add up to. */
#pragma once

#include "import/hexagon/rebuild.h"
#include "import/hexagon/stream.h"

typedef struct Execution Execution;

/* `stream` is where the events come from, for looking ahead. */
Execution *execution_new(Rebuild *rebuild, const Stream *stream);
/* Ends whatever is still open at `last_cycle`, and frees it. */
void execution_finish(Execution *execution, gint64 last_cycle);

void execution_add(Execution *execution, const HexagonEvent *event);
/* The limit that the execution has gone past, in words, or NULL. */
char *execution_excess(const Execution *execution);
