/* What `nsys profile` takes and weft lacks. A job script that has it must still run. */
#pragma once

#include "cli/flags/flags.h"

/* Hidden flags, each FLAG_UNSUPPORTED. The group's member is the list of warnings. */
extern const Flag nsys_profile_flags[];

/* The trace of weft's that `name` is a special kind of, or NULL. */
const char *nsys_plain_trace(const char *name);
/* Whether it is one that weft does not record at all. */
gboolean nsys_has_trace(const char *name);
