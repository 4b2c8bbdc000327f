/* The probes as one source: what puts them in the program, and all of its processes' arenas. */
#pragma once

#include "record/core/source.h"

extern const SourceType probes_source;

/* Whether they could be set up here. */
gboolean probes_try(GError **error);
