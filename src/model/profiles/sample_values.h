/* The profile of an imported event or sample type. profile_of_samples gives it where that is due.
 */
#pragma once

#include "model/profiles/profile.h"
#include "model/stacks/sample_types.h"

/* Its weights are the values, and its second weights are the samples, if the file counts them. */
Profile *profile_of_sample_type(Report *report, ProfileQuery query, const SampleType *type);
