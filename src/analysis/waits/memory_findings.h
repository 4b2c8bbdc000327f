/* What `why` knows of memory: who ran out of it, what had been growing, and why pages were read. */
#pragma once

#include "analysis/waits/advice.h"
#include "model/processes/usage.h"

typedef struct {
    gint64 process;  /* 0 if there is none to tell of */
    gint64 from, to; /* resident bytes */
    TimeWindow during;
    const char *function; /* the one that took most of its page faults meanwhile, or NULL */
    /* With -t heap: the function that held the most in the end, and how much. */
    const char *holder;
    gint64 held;
} Growth;

static inline gboolean has_grown(const Growth *growth)
{
    return growth->to - growth->from > growth->to / 4;
}

typedef struct {
    const OomKill *kill; /* the first, or NULL */
    gint64 kill_count;
    /* Without a kill: the last reading of a recording that was cut off at the limit, or NULL. */
    const CgroupMemory *at_limit;
    Growth victim; /* that of the process that was killed, or else of the largest */
    Growth other;  /* of another process, if that grew more */
} OutOfMemory;

OutOfMemory find_out_of_memory(const Waits *waits, TimeWindow window);

/* Rewords the advice on major page faults where swap or a memory limit is behind them. */
void adapt_advice_to_memory(Array *list, const Waits *waits, TimeWindow window);
