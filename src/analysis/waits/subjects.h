/* What the recording says of an OS call besides its name: what it was for, and who ended it. */
#pragma once

#include "analysis/waits/gather.h"
#include "report/wait_objects.h"

enum {
    /* In place of `woken_after`: the waker's call was already under way. */
    WOKEN_AT_UNKNOWN_TIME = -1,
};

typedef struct {
    gint64 start;
    gint64 object;
    gint64 woken_after;
    const char *target; /* interned, or NULL */
    guint32 stack;
    guint32 holder, waker; /* threads' numbers, or NOBODY */
    guint8 kind;           /* WaitObject; none for a plain file */
    guint8 outcome;        /* WaitOutcomeId */
} Subject;

typedef struct {
    GPtrArray *by_thread;     /* arrays in order of start */
    gboolean has_outcomes;    /* the first release recorded none */
    gboolean has_child_polls; /* some have WAIT_OBJECT_CHILD_POLL */
} Subjects;

Subjects subjects_read(Waits *waits);
void subjects_clear(Subjects *subjects);

/* That of the thread's call that began at `start`, or NULL. */
const Subject *subjects_find(const Subjects *subjects, guint32 thread, gint64 start);
