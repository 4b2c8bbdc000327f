#include "import/hexagon/miss_rates.h"

enum {
    ACCESSES_PER_RUN = 64,
};

static void write_run(MissRates *rates, const Rebuild *rebuild, gint64 thread, CacheLevel level)
{
    Row_WEFT_HEXAGON_DCACHE_RATES row = {
        rebuild_time(rebuild, rates->runs[level].start), value_int(thread),
        value_real(100.0 * rates->runs[level].misses / MAX(rates->runs[level].accesses, 1))};
    report_writer_add(
        rebuild->writer,
        level == CACHE_DATA ? TABLE_WEFT_HEXAGON_DCACHE_RATES : TABLE_WEFT_HEXAGON_L2_RATES, &row);
    rates->runs[level].is_shown = rates->runs[level].misses > 0;
    rates->runs[level].accesses = rates->runs[level].misses = 0;
}

void miss_rates_add(MissRates *rates, const Rebuild *rebuild, gint64 thread, CacheLevel level,
                    gint64 cycle, gboolean is_miss)
{
    if (!rates->runs[level].accesses++)
        rates->runs[level].start = cycle;
    rates->runs[level].misses += is_miss;
    if (rates->runs[level].accesses == ACCESSES_PER_RUN)
        write_run(rates, rebuild, thread, level);
}

void miss_rates_stop(MissRates *rates, const Rebuild *rebuild, gint64 thread, gint64 cycle)
{
    for (CacheLevel level = 0; level < CACHE_COUNT; level++) {
        if (rates->runs[level].accesses)
            write_run(rates, rebuild, thread, level);
        if (rates->runs[level].is_shown && cycle > rates->runs[level].start) {
            rates->runs[level].start = cycle;
            write_run(rates, rebuild, thread, level);
        }
    }
}
