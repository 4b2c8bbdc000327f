/* Names waits by the program's own functions. All names are interned, and none is NULL. */
#pragma once

#include "analysis/waits/path.h"
#include "base/containers/arrays.h"
#include "model/names.h"

#define INTERPRETED_JAVA "[interpreted Java]"
/* What a rank is doing if it has been preempted in an MPI call. */
#define WITHOUT_CPU "[no free CPU]"

/* What is known of a stack; all zeros until it is asked for. */
typedef struct {
    const char *function;
    const char *place; /* of a wait: the function, with the callers that tell it from others */
    guint8 is_users;   /* FALSE if all of it is the system's */
    guint8 is_unknown; /* not even its file is known */
    guint8 kind;       /* of a sample: TIME_CPU, TIME_PAGE_FAULT or TIME_OVERHEAD */
} StackName;

typedef struct {
    const Waits *waits;
    StackName *of_stack, *of_sampled_stack;
    gboolean knows_places;
    Groups phrases;
    Groups regions; /* where each of OpenMP's outlined functions begins; empty until needed */
} Namer;

Namer namer_init(const Waits *waits);
void namer_clear(Namer *namer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Namer, namer_clear)

/*
 * The one choice of "the user's function": the innermost frame, from `*depth` outwards, that is
 * neither the system's nor a runtime's. It leaves `*depth` beyond it. NULL if there is none.
 */
const Frame *next_users_frame(const Stacks *stacks, guint32 stack, guint32 *depth);
const char *name_of_frame(Namer *namer, const Frame *frame);

const char *name_of_sample(Namer *namer, const Sample *sample);
TimeKind kind_of_sample(Namer *namer, const Sample *sample);
/* For any step but one of CPU time: a call, with its callers where they are known, or GPU work. */
const char *name_of_step(Namer *namer, const PathStep *step);

/* The function that waited. */
const char *name_of_waiter(Namer *namer, guint32 thread, const Wait *wait);
/* The same, but "wait_event from lock_row" where other callers wait through it too. */
const char *name_of_place(Namer *namer, guint32 thread, const Wait *wait);
/* What its cause spent most of the wait on. NULL if it has none, or that is not known. */
const char *name_of_meanwhile(Namer *namer, const Wait *wait);
/* The function that ended it; where that says nothing, the above. */
const char *name_of_cause(Namer *namer, const char *waiter, const Wait *wait);

/* Sets the `place` of the stacks that need more than their function. */
void find_places(Namer *namer);
