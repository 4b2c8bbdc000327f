/* Puts a wait that was seen from outside in the journal, as the probes would have told of its call.
 */
#pragma once

#include "record/core/recording.h"
#include "record/outside/look.h"

typedef struct {
    Recording *recording;
    Outside *outside;
    GHashTable *name_ids, *file_ids;
    guint32 segment; /* of the journal; in a later one, each file gets another row */
    guint last_file_id;
    gint64 last_call_id;
} WaitWriter;

WaitWriter wait_writer_init(Recording *recording, Outside *outside);
void wait_writer_deinit(WaitWriter *writer);

typedef struct {
    Look look; /* without the right to read the thread, it has only the name of a call */
    TaskId id;
    gint64 start, seen_at;

    gint64 next_update; /* the rest is private */
    gint64 call_id;     /* once it is in the journal as unfinished */
    gint64 written_holder;
    guint written_file; /* the hash of its name */
    gboolean knows_locks;
} SeenWait;

/* The wait goes on. Looks again for its cause, and writes it as unfinished if `is_long`. */
void seen_wait_update(SeenWait *wait, WaitWriter *writer, OutsideThread *thread, gboolean is_long,
                      gint64 now);
/* Writes it as finished. */
void seen_wait_end(SeenWait *wait, WaitWriter *writer, OutsideThread *thread, gint64 end);
/* Takes back what was written, since the look turned out to be of a later wait. */
void seen_wait_retract(const SeenWait *wait, const WaitWriter *writer);
void seen_wait_free(SeenWait *wait, const OutsideThread *thread);
