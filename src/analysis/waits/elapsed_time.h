/* Stacks weighed by elapsed time, for off-CPU and wall-clock flame graphs. */
#pragma once

#include "model/profiles/profile.h"

/* The innermost frame is a marker that says why the thread was off the CPU, such as "[Mutex]". */
Profile *profile_of_off_cpu_time(Report *report, ProfileQuery query);
/* That and the time on a CPU, so each thread adds up to its life in the window. */
Profile *profile_of_wall_time(Report *report, ProfileQuery query);
