/* The functions, sites and clock of an imported Hexagon log. */
#pragma once

#include "model/window.h"

#define HEXAGON_EVENTS_TABLE "WEFT_HEXAGON_EVENTS"

/* Functions of one name in one file count as one. Names are interned. */
typedef struct {
    const char *name; /* with its file's name, if another file has the same */
    const char *module;
    gboolean is_marker;
} HexagonFunction;

typedef struct {
    gint64 address;
    guint32 function;
    const char *line; /* "FILE:LINE", or NULL */
} HexagonSite;

/* Every HexagonFunction. The first is [unknown], which also stands for an id that dangles. */
const Array *hexagon_functions(Report *report);
/* The position in that list. */
guint32 hexagon_function_of(Report *report, gint64 function_id);
const HexagonFunction *hexagon_function(Report *report, guint32 position);
HexagonSite hexagon_site(Report *report, gint64 site_id);

/* The first and last cycle within `window`. */
TimeWindow hexagon_cycles_of(Report *report, TimeWindow window);
