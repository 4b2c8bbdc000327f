/* Names waits by the program's own functions. All names are interned, and none is NULL. */
#pragma once

#include "analysis/waits/path.h"
#include "base/containers/arrays.h"
#include "model/names.h"

typedef struct {
    const Waits *waits;
    const char **of_stack, **of_sampled_stack; /* NULL until asked for */
    guint8 *owner_of_sampled_stack;
    Groups phrases;
} Namer;

Namer namer_init(const Waits *waits);
void namer_clear(Namer *namer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Namer, namer_clear)

const char *name_of_sample(Namer *namer, const Sample *sample);
/* For any step but one of CPU time: a call, with its caller where that is known, or GPU work. */
const char *name_of_step(Namer *namer, const PathStep *step);

/* The function that waited. */
const char *name_of_waiter(Namer *namer, guint32 thread, const Wait *wait);
/* What its cause spent most of the wait on. NULL if it has none, or that is not known. */
const char *name_of_meanwhile(Namer *namer, const Wait *wait);
/* The function that ended it; where that says nothing, the above. */
const char *name_of_cause(Namer *namer, const char *waiter, const Wait *wait);
