/*
 * The MPI messages and collectives that pass between recordings. Their ends wait in a spool, so
 * memory holds only two recordings' at a time, and an entry for each pair of ranks that talk.
 */
#pragma once

#include "merge/plan/align.h"

typedef struct Traffic Traffic;

Traffic *traffic_new(void);
void traffic_free(Traffic *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traffic, traffic_free)

/* `began` tells runs apart whose communicators have the same ids: the nth of a rank is job n. */
void traffic_read(Traffic *traffic, Report *report, guint input, gint64 began);

typedef struct {
    guint64 transits;
    guint64 early; /* that arrive before they were sent */
} TrafficCount;

/* Pairs all the ends. `quickest`, unless NULL, gains the Transits that decide the alignment. */
TrafficCount traffic_pair(Traffic *traffic, const InputClock *clocks, Array *quickest);
