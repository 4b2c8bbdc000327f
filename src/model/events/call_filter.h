/* Picks functions by a pattern, which is tried once for each name and not for each call. */
#pragma once

#include "base/containers/key_set.h"
#include "report/read/reader.h"

typedef struct {
    Report *report;
    GRegex *pattern;
    KeySet names;
    GPtrArray *matches;
} CallFilter;

CallFilter call_filter_new(Report *report, const char *pattern);
void call_filter_clear(CallFilter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallFilter, call_filter_clear)

/*
 * What the pattern's first group matched in `name`, or NULL. Both are interned; `name` may be
 * NULL.
 */
const char *call_filter_match(CallFilter *filter, const char *name);
