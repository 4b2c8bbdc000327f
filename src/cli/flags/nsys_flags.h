/* What `nsys profile` takes and weft lacks. A job script that has it must still run. */
#pragma once

#include "cli/flags/flags.h"

typedef struct NsysFlags NsysFlags;

NsysFlags *nsys_flags_new(void);
void nsys_flags_free(NsysFlags *nsys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NsysFlags, nsys_flags_free)

/* `own` followed by nsys's, which are hidden from the help. Valid as long as `nsys`. */
const Flag *nsys_flags_append_to(NsysFlags *nsys, const Flag *own);
/* After parsing: adds a warning for each flag that asked for something weft does not do. */
void nsys_flags_warn(const NsysFlags *nsys, GPtrArray *warnings);

/* The trace of weft's that `name` is a special kind of, or NULL. */
const char *nsys_plain_trace(const char *name);
/* Whether it is one that weft does not record at all. */
gboolean nsys_has_trace(const char *name);
