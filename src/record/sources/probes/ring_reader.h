/* The reading end of one ring. Its positions are kept here, where the program cannot reach them. */
#pragma once

#include "record/sources/probes/blocked_call.h"

typedef struct {
    guint32 index;
    guint32 owner; /* the thread's id as it sees it; 0 while the ring is free */
    gboolean owner_is_gone;
    guint32 position;
    guint32 head; /* as of the last ring_reader_mark */
    guint32 tail; /* as the writer was last told */
    Decoder decoder;
    BlockedCall blocked;
} RingReader;

/* Sets how far the next drain goes. */
void ring_reader_mark(RingReader *reader, const RingHeader *ring);
/* Finds out which thread of the process `pid` this is, before the first drain. */
void ring_reader_identify(RingReader *reader, RingHeader *ring, guint32 pid, gint64 now);
void ring_reader_drain(RingReader *reader, RingHeader *ring);
void ring_reader_end_thread(RingReader *reader, const RingHeader *ring, gint64 time);
/* Makes the ring free for another thread. */
void ring_reader_release(RingReader *reader, RingHeader *ring);
