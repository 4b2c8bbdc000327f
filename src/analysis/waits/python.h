/* What `why` knows of Python: its names, its locks, its GIL and its libraries' helper threads. */
#pragma once

#include "analysis/waits/advice.h"

/* What may follow the line in a name, as in "main (run.py:4, importing torch)". */
#define IN_LIBRARY ", in "
#define IMPORTING ", importing"
#define COLLECTING ", in garbage collection"
#define BLOCKING_LOOP ", blocking the event loop"

#define PYTHON_ITSELF "[Python's start-up or exit]"
/* A brief call keeps only its direct caller, which is the interpreter whatever it was running. */
#define PYTHON_UNSEEN "[Python, with no stack]"

/* For a stack with Python frames. Samples of a function's own code all go by its busiest line. */
const char *name_of_python_stack(Namer *namer, gboolean is_sample, guint32 stack);
/* Where the " (run.py:4" of such a name begins; NULL in any other. */
const char *python_name_place(const char *name);

/*
 * Queues, pools and collectives pass results through threads of their own. If such a thread ended
 * `wait`, this is a copy whose cause is the user's thread behind it. Otherwise it is just a copy.
 */
Wait wait_behind_helpers(const Waits *waits, guint32 waiter, const Wait *wait);

/* Some of the time spent waiting for the GIL. */
typedef struct {
    gint64 time;
    const char *function;
    guint32 thread; /* the one that has the most of it */
    guint32 thread_count;
    gint64 largest;
    const Wait *longest; /* of that thread's part */
} GilShare;

typedef struct {
    gint64 time;
    Array *holders; /* GilShare for each function, largest first */
    Array *waiters; /* likewise for each thread, with the function in which it lost the most */
    /*
     * WaitGroup for each thread, if they all ended in waits that only another of them could end.
     * It is empty if a cycle was found.
     */
    Array *stuck;
} PythonFindings;

PythonFindings python_findings(const Waits *waits, const Array *parts);
void python_findings_clear(PythonFindings *findings);

/* Rewords the advice that does not fit Python, and adds up that on imports and on collections. */
void adapt_advice_to_python(Array *list, const Waits *waits, const Array *shares,
                            const Array *parts);
