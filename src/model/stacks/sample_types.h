/* The events of an imported perf.data and the sample types of pprof, of which one is shown. */
#pragma once

#include "report/read/reader.h"

/* Texts are interned, and safe to print. */
typedef struct {
    const char *name, *unit;
    Array *ids; /* gint64, in WEFT_SAMPLE_TYPES: a merged report may have several */
    gboolean is_default;
    gboolean has_one_period;
} SampleType;

/* Every SampleType. A recording of weft's has none. */
const Array *report_sample_types(Report *report);
/* NULL if there is none of that name. */
const SampleType *report_find_sample_type(Report *report, const char *name);
/* Call it before reading samples. FALSE if there is none of that name. */
gboolean report_choose_sample_type(Report *report, const char *name);
/* Whether the user has named the one that is shown. */
gboolean report_has_chosen_sample_type(Report *report);
/* The one that is chosen, or else the default; NULL if there are none. */
const SampleType *report_shown_sample_type(Report *report);
/*
 * The same if profiles are weighed by its rows of WEFT_SAMPLE_VALUES. NULL if they count the
 * samples of the timeline, which are always those of the default type.
 */
const SampleType *report_weighed_sample_type(Report *report);

/* Such as "cycles, page-faults", without `left_out`, which may be NULL. Interned. */
const char *sample_type_names(Report *report, const SampleType *left_out);
gboolean sample_type_has_id(const SampleType *type, gint64 id);
/* FALSE if only the timeline has its samples. */
gboolean sample_type_has_values(Report *report, const SampleType *type);
/* How many nanoseconds or bytes one of its units is; 0 if it is a unit of something else. */
gint64 sample_type_nanoseconds(const SampleType *type);
gint64 sample_type_bytes(const SampleType *type);
gboolean sample_type_is_cpu_time(const SampleType *type);
