/*
 * A table's index by time. Its leaf pages are cut into zones, and each zone has the bounds of its
 * rows' times, so that a scan can skip the zones that hold nothing for it. That of a large report
 * is archived.
 */
#pragma once

#include "report/read/pages.h"
#include "report/read/reader.h"

typedef struct {
    gint64 start, end; /* the least and the greatest */
    gint64 longest;
    guint64 count;
} TimeBounds;

#define NO_BOUNDS ((TimeBounds){G_MAXINT64, G_MININT64})

static inline void bounds_add(TimeBounds *bounds, TimeBounds more)
{
    *bounds = (TimeBounds){MIN(bounds->start, more.start), MAX(bounds->end, more.end),
                           MAX(bounds->longest, more.longest), bounds->count + more.count};
}

typedef struct {
    Array *leaves; /* as pages_list_leaves gives them */
    Array *zones;  /* TimeBounds */
    TimeBounds whole;
} TimeIndex;

/* How many leaves make a zone, in a table that has so many. The last zone may have fewer. */
size_t leaves_per_zone(const PageFile *file, size_t leaf_count);

/* As pages_list_leaves, but those of a large table are listed only once. */
Array *report_leaves(Report *report, guint32 root, PageFault *fault);

/* `key` names the table, and how its rows were measured. NULL until a scan has read them all. */
const TimeIndex *time_index_find(Report *report, const char *key);
/* For a key that was not found. */
void time_index_add(Report *report, const char *key, Array *leaves, Array *zones);
