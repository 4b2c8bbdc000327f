/* Events in libpfm4's notation: [PMU::]EVENT[:UMASK...][:MODIFIER[=VALUE]...]. */
#pragma once

#include "record/sources/events/event.h"

gboolean pfm_event_exists(const char *text);
/* A * after the PMU's name stands for each of its numbered boxes. */
gboolean pfm_event_parse(EventSpec *event, const char *text, GError **error);

/* Sets `error` to the rule that `text` broke, given libpfm's `status` for it. Returns FALSE. */
gboolean pfm_event_explain(const char *text, int status, GError **error);
