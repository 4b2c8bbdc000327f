/* What the parts that rebuild an execution share. */
#pragma once

#include "import/hexagon/paths.h"
#include "report/hexagon.h"

enum {
    MAX_OPEN_CALLS = 100000, /* in all threads together */
};

typedef struct {
    ReportWriter *writer;
    gint64 khz;
    Code *code;
    Paths *paths;
    guint open_calls;
    /* A bit for each FlowType by which a function that had made calls was seen to return. */
    guint return_types;
    /* How often a stack had to be put right, because an event's PC was in another function. */
    guint64 repairs;
} Rebuild;

static inline Value rebuild_time(const Rebuild *rebuild, gint64 cycle)
{
    return value_int(hexagon_time(rebuild->khz, cycle));
}
