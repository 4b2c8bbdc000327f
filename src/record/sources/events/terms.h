/* Events written as pmu/term=value,alias/, by the formats and aliases that sysfs gives. */
#pragma once

#include "record/sources/events/event.h"

gboolean terms_parse(EventSpec *event, const char *text, GError **error);

/* Puts `value` in the bits of a format such as "config1:0-7,32-35". */
gboolean terms_deposit(struct perf_event_attr *attributes, const char *format, guint64 value,
                       GError **error);
