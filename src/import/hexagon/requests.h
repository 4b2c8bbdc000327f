/* Pairs an interrupt's assertion with its taking, and a TLB miss with the write that serves it. */
#pragma once

#include "import/hexagon/event.h"
#include "import/hexagon/rebuild.h"

#define NO_LATENCY (-1)

typedef struct Requests Requests;

Requests *requests_new(const Rebuild *rebuild);
/* Writes those that were never served. */
void requests_finish(Requests *requests);
void requests_free(Requests *requests);

/* Takes INTA, INTT and the TLB events. For one that serves, returns the wait or NO_LATENCY. */
gint64 requests_add(Requests *requests, const HexagonEvent *event, guint32 asid);
