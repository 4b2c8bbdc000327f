/*
 * A request's parameters. A bad one reads as a harmless value and sets `error`, which keeps the
 * first failure, so a route reads them all and checks once.
 */
#pragma once

#include "analysis/timeline/timeline.h"
#include "server/answers.h"

typedef struct {
    Report *report;
    Timeline *timeline;
    const GPtrArray *lanes;
    GHashTable *parameters;
    const Answers *answers;
    GError *error;
} Request;

void request_refuse(Request *request, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "" if it is absent. */
const char *request_text(const Request *request, const char *name);
gint64 request_integer(Request *request, const char *name, gint64 least, gint64 most);
/* Its position among `choices`, which ends with NULL. The first is the default. */
guint request_choice(Request *request, const char *name, const char *const *choices);

/* From "from" and "to", each of which is optional. */
TimeWindow request_window(Request *request);
/* From "start", "step" and "cells". */
Grid request_grid(Request *request);
/* Groups, from the list of keys in "groups". */
Array *request_groups(Request *request);
/* From "lane", "track" and "index". */
Place request_place(Request *request);
