/* How many events of a Hexagon log there are of each type, for each value of one column. */
#pragma once

#include "model/profiles/hexagon_program.h"

typedef enum {
    COUNT_BY_SITE,
    COUNT_BY_VARIABLE,
    COUNT_BY_WAY,
    COUNT_BY_HARDWARE_THREAD,
} CountBy;

typedef struct {
    const char *tag;
    gboolean has_value;
    gint64 value;
    gint64 count;
} EventCount;

/* EventCounts, in no order. But for the last choice, only cache accesses are counted. */
Array *hexagon_count_events(Report *report, TimeWindow window, CountBy by);

typedef enum {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_FETCH,
    ACCESS_KIND_COUNT,
} AccessKind;

typedef struct {
    gboolean is_l2, is_miss;
    AccessKind kind;
} CacheAccess;

/* What a tag such as L2_MISS_W says. */
CacheAccess cache_access_of(const char *tag);
