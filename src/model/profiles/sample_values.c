#include "model/profiles/sample_values.h"

enum {
    TYPE,
    STACK,
    VALUE,
    SAMPLES,
    THREAD,
    TIME,
};

static WeightUnit unit_of(const SampleType *type)
{
    return sample_type_nanoseconds(type)        ? UNIT_NANOSECONDS
           : sample_type_bytes(type)            ? UNIT_BYTES
           : g_str_equal(type->name, "samples") ? UNIT_SAMPLES
                                                : UNIT_COUNT;
}

Profile *profile_of_sample_type(Report *report, ProfileQuery query, const SampleType *type)
{
    const Stacks *stacks = (query.with_inlined ? report_stacks_with_inlined
                                               : report_stacks)(report, STACKS_OF_SAMPLES);
    Profile *profile = profile_new(report, query, unit_of(type), stacks);
    gint64 scale = sample_type_nanoseconds(type) ?: sample_type_bytes(type) ?: 1;
    gboolean counts_samples = TRUE;
    g_autoptr(Scan) scan = scan_new(report, "WEFT_SAMPLE_VALUES",
                                    "typeId, stackId, value, samples, globalTid, sampledAt");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!sample_type_has_id(type, row[TYPE].integer))
            continue;
        counts_samples &= !scan_is_null(&row[SAMPLES]);
        profile_add(profile,
                    (WeightedStack){row[THREAD].integer, row[TIME].integer,
                                    stacks_find(stacks, row[STACK].integer),
                                    CLAMP(row[VALUE].integer, 0, G_MAXINT64 / scale) * scale,
                                    MAX(row[SAMPLES].integer, 0)});
    }
    if (profile->unit != UNIT_SAMPLES)
        profile->names = (WeightNames){
            type->name, counts_samples ? "samples" : NULL,
            profile->unit == UNIT_COUNT ? NULL : report_intern_printf(report, "of %s", type->name)};
    return profile_finish(profile);
}
