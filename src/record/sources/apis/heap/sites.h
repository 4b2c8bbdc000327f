/*
 * What each thread and stack of a process has allocated and holds, and its rows. Each change has a
 * row while they are few. Dense ones share rows, which always end exactly at the process's peak.
 */
#pragma once

#include "base/containers/arrays.h"
#include "record/core/recording.h"
#include "report/heap.h"

typedef struct {
    gint64 time;
    gint64 bytes; /* these two are negative for a release */
    double count;
    double variance; /* of an allocation's bytes */
    gint64 faulted;
    guint32 site;
    gint8 blocks; /* how the site's number of recorded blocks changes */
    guint8 is_allocation, is_short_lived;
} SiteChange;

typedef struct HeapSites HeapSites;

HeapSites *heap_sites_new(Recording *recording);
void heap_sites_free(HeapSites *sites);

guint32 heap_sites_number(HeapSites *sites, gint64 thread, guint32 stack);
/* In order of time, or nearly. */
void heap_sites_change(HeapSites *sites, SiteChange change);
/* Writes the rows up to `time`, before which there are no more changes. */
void heap_sites_write(HeapSites *sites, gint64 time);
/* After that, if most sites hold nothing: forgets those, and returns each one's new number. */
guint32 *heap_sites_compact(HeapSites *sites);
void heap_sites_end(HeapSites *sites, gint64 time, HeapEnding ending);
