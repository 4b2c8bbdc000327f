/* Each process's memory, page faults and I/O over time, and whether the OOM killer ended it. */
#pragma once

#include "record/core/source.h"

extern const SourceType usage_source;
