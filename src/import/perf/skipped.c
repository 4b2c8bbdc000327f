#include "import/perf/skipped.h"

#include <stdint.h>

typedef enum {
    SKIPPED_DATA, /* it tells of the program, so something is missing without it */
    SKIPPED_DETAIL,
    BOOKKEEPING,
} Weight;

/* The names are those that `perf report --stats` prints. */
static const struct {
    const char *name;
    Weight weight;
} types[RECORD_TYPE_LIMIT] = {
    [PERF_RECORD_LOST] = {"LOST", BOOKKEEPING},
    [PERF_RECORD_THROTTLE] = {"THROTTLE", BOOKKEEPING},
    [PERF_RECORD_UNTHROTTLE] = {"UNTHROTTLE", BOOKKEEPING},
    [PERF_RECORD_READ] = {"READ", SKIPPED_DETAIL},
    [PERF_RECORD_AUX] = {"AUX", SKIPPED_DETAIL},
    [PERF_RECORD_ITRACE_START] = {"ITRACE_START", SKIPPED_DETAIL},
    [PERF_RECORD_LOST_SAMPLES] = {"LOST_SAMPLES", BOOKKEEPING},
    [PERF_RECORD_SWITCH] = {"SWITCH", SKIPPED_DETAIL},
    [PERF_RECORD_SWITCH_CPU_WIDE] = {"SWITCH_CPU_WIDE", SKIPPED_DETAIL},
    [PERF_RECORD_NAMESPACES] = {"NAMESPACES", SKIPPED_DETAIL},
    [PERF_RECORD_BPF_EVENT] = {"BPF_EVENT", SKIPPED_DETAIL},
    [PERF_RECORD_CGROUP] = {"CGROUP", SKIPPED_DETAIL},
    [PERF_RECORD_TEXT_POKE] = {"TEXT_POKE", SKIPPED_DETAIL},
    [PERF_RECORD_TEXT_POKE + 1] = {"AUX_OUTPUT_HW_ID", SKIPPED_DETAIL},
    [RECORD_DEFERRED_CALLCHAIN] = {"CALLCHAIN_DEFERRED", SKIPPED_DATA},
    [RECORD_EVENT_TYPE] = {"EVENT_TYPE", BOOKKEEPING},
    [RECORD_AUXTRACE_INFO] = {"AUXTRACE_INFO", SKIPPED_DETAIL},
    [RECORD_AUXTRACE] = {"AUXTRACE", SKIPPED_DATA},
    [RECORD_AUXTRACE_ERROR] = {"AUXTRACE_ERROR", SKIPPED_DETAIL},
    [RECORD_CPU_MAP] = {"CPU_MAP", BOOKKEEPING},
    [RECORD_STAT_CONFIG] = {"STAT_CONFIG", SKIPPED_DETAIL},
    [RECORD_STAT] = {"STAT", SKIPPED_DATA},
    [RECORD_STAT_ROUND] = {"STAT_ROUND", SKIPPED_DETAIL},
    [RECORD_TIME_CONVERSION] = {"TIME_CONV", BOOKKEEPING},
    [RECORD_FINISHED_INIT] = {"FINISHED_INIT", BOOKKEEPING},
    [RECORD_COMPRESSED_PADDED + 1] = {"BPF_METADATA", SKIPPED_DETAIL},
};

void skipped_add(Skipped *skipped, const PerfDataRecord *record)
{
    Cursor in = record->body;
    skipped->by_type[record->header.type]++;
    if (record->header.type == PERF_RECORD_LOST) {
        cursor_u64(&in);
        skipped->lost_records += cursor_u64(&in);
    } else if (record->header.type == PERF_RECORD_LOST_SAMPLES &&
               !(record->header.misc & MISC_LOST_TO_A_FILTER)) {
        skipped->lost_samples += cursor_u64(&in);
    }
}

void skipped_add_damaged(Skipped *skipped, const PerfDataRecord *record)
{
    if (!skipped->damaged++ || record->offset < skipped->first_damaged_offset)
        skipped->first_damaged_offset = record->offset;
}

static char *list_types(const Skipped *skipped, Weight weight)
{
    GString *list = g_string_new(NULL);
    for (guint type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (!skipped->by_type[type] || types[type].weight != weight)
            continue;
        g_string_append_printf(list, "%s%ju ", list->len ? ", " : "",
                               (uintmax_t)skipped->by_type[type]);
        if (types[type].name)
            g_string_append(list, types[type].name);
        else
            g_string_append_printf(list, "of the unknown type %u", type);
    }
    return g_string_free(list, FALSE);
}

void skipped_note(const Skipped *skipped, Import *import)
{
    /* At its end, perf repeats each event's part of the first count as the second. */
    guint64 lost = MAX(skipped->lost_records, skipped->lost_samples);
    if (lost)
        import_note(import, SEVERITY_WARNING,
                    "%ju records were lost while perf recorded; give it a larger --mmap-pages or a "
                    "lower rate",
                    (uintmax_t)lost);
    if (skipped->by_type[PERF_RECORD_THROTTLE])
        import_note(import, SEVERITY_WARNING,
                    "%ju times the kernel paused sampling; give perf a lower rate",
                    (uintmax_t)skipped->by_type[PERF_RECORD_THROTTLE]);
    if (skipped->damaged)
        import_note(import, SEVERITY_WARNING,
                    "damaged records were left out: %ju, the first at offset %ju",
                    (uintmax_t)skipped->damaged, (uintmax_t)skipped->first_damaged_offset);
    if (skipped->undescribed_tracepoints)
        import_note(import, SEVERITY_WARNING,
                    "the fields of %ju samples of tracepoints were left out, since the file has no "
                    "readable format for them",
                    (uintmax_t)skipped->undescribed_tracepoints);
    g_autofree char *data = list_types(skipped, SKIPPED_DATA);
    g_autofree char *details = list_types(skipped, SKIPPED_DETAIL);
    if (*data)
        import_note(import, SEVERITY_WARNING, "records that weft does not read were left out: %s",
                    data);
    if (*details)
        import_note(import, SEVERITY_INFO, "skipped records that hold no samples: %s", details);
}
