/* Exports whose times do not count from the start of the recording, as after --ts-normalize. */
#pragma once

#include "report/read/reader.h"

/* In 2001. No recording is that long, so a later time counts from 1970. */
#define EARLIEST_EPOCH_TIME ((gint64)1000000000 * 1000000000)

/* What the file's times read at the start of the recording. It is 0 in all but such exports. */
gint64 find_time_origin(Report *report, sqlite3 *connection);

/* Whether a column of that name holds a moment on the events' clock. */
gboolean is_time_column(const char *name);

/* A time of 0 may stand for "not taken" in such a file too, and stays. */
static inline gint64 time_from_origin(gint64 time, gint64 origin)
{
    return time > origin / 2 ? time - origin : time;
}
