/* Streams the events out of a JSON trace, in its array form or its object form. */
#pragma once

#include <jansson.h>

#include "import/source.h"
#include "import/trace/event.h"

enum {
    TRACE_MAX_DEPTH = 100,
    TRACE_MAX_TOKEN_BYTES = 1 << 26,
    TRACE_MAX_ARGUMENTS_BYTES = 1 << 16, /* of one event; more are left out */
};

typedef struct {
    json_t *facts;    /* the members beside traceEvents that weft reads */
    GPtrArray *other; /* the Names of those that hold events in another form */
    guint64 long_arguments;
    guint64 damaged_count; /* stretches that were skipped to reach the next event */
    char *first_damage;    /* what and where */
    char *early_end;       /* why it was not read to its end, or NULL */
} ParsedTrace;

void parsed_trace_clear(ParsedTrace *trace);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParsedTrace, parsed_trace_clear)

gboolean trace_recognises(Cursor head);

typedef void (*EventTaker)(Event *event, void *data);
ParsedTrace trace_parse(Source *source, Names *names, EventTaker take, void *data);
