/* The graphs of one thread's cache miss rates. */
#pragma once

#include "import/hexagon/rebuild.h"

typedef enum {
    CACHE_DATA,
    CACHE_L2,
    CACHE_COUNT,
} CacheLevel;

/* All zeros is a fresh one. */
typedef struct {
    struct {
        gint64 start;
        guint accesses, misses;
        gboolean is_shown; /* the last row has a rate above 0 */
    } runs[CACHE_COUNT];
} MissRates;

void miss_rates_add(MissRates *rates, const Rebuild *rebuild, gint64 thread, CacheLevel level,
                    gint64 cycle, gboolean is_miss);
/* The thread stops running: its runs end early, and its graphs drop to 0. */
void miss_rates_stop(MissRates *rates, const Rebuild *rebuild, gint64 thread, gint64 cycle);
