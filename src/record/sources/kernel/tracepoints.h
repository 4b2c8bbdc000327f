/* --ftrace: kernel tracepoints as generic events. They are perf events, so no setting changes. */
#pragma once

#include "record/core/source.h"

extern const SourceType tracepoints_source;

/* How many tracepoints could be recorded here; 0 with the reason and the fix. */
guint tracepoints_try(GError **error);
