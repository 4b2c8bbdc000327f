/* Turns what the user asked for, by name or by number, into the window that analyses obey. */
#pragma once

#include "model/window.h"

#define NATIVE_FRAMES "native"

/* Each is NULL, or as its flag takes it. All that are given must hold. */
typedef struct {
    char *time;
    char *nvtx_range;
    char *processes, *threads, *ranks; /* lists, with commas between */
    char *frames;
    char *event;
    /* It is one file of several, so it may well have none of those processes or threads. */
    gboolean may_match_nobody;
} Filter;

/* FALSE if it is malformed, which no report is needed to tell. */
gboolean filter_check(const Filter *filter, GError **error);

/*
 * The window lasts as long as the report, which takes only one filter. `remark` is set if the user
 * should be told what was taken.
 */
gboolean filter_apply(const Filter *filter, Report *report, TimeWindow *window, char **remark,
                      GError **error);
