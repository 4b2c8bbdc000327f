/*
 * Copies a journal without what had ended by some time. The copy stands alone: it keeps the state
 * at that time, which is the living threads, their open ranges and calls, and the dictionary
 * entries that are still needed. Sessions, snapshots and the flight recorder are all made of cuts.
 */
#pragma once

#include "record/journal/journal.h"

/* As `from`: no event is kept, and the copy has no window until another opens. */
#define CUT_EVERYTHING G_MAXINT64

typedef struct {
    int fd; /* the journal is its first `size` bytes, and then `unwritten` */
    guint64 size;
    Cursor unwritten;
    gint64 from; /* the copy's window opens here, or where the journal's does if that is later */
    gboolean goes_on; /* later records will follow the copy, and may use recent entries */
} CutRequest;

/* Adds the copy's records to `out`, and flushes it. */
void journal_cut(const CutRequest *request, Journal *out);
