/* A set of stretches of time that says quickly how much of any other stretch it covers. */
#pragma once

#include "model/window.h"

/* All zeros is an empty one. Add all stretches, in any order, and seal it before asking. */
typedef struct Cover {
    GArray *pieces;
    const struct Cover *other;
} Cover;

void cover_clear(Cover *cover);
/* Times must be within TIME_LIMIT. */
void cover_add(Cover *cover, gint64 start, gint64 end);
/* `other` is sealed and outlives this one, or is NULL. */
void cover_seal(Cover *cover, const Cover *other);

gint64 cover_time(const Cover *cover, TimeWindow window);
/* The part of that which `other` does not cover. */
gint64 cover_time_alone(const Cover *cover, TimeWindow window);
