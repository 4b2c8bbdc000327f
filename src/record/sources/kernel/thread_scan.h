/* Where perf events are refused, /proc tells which threads there are, and their times. */
#pragma once

#include "record/core/source.h"

extern const SourceType thread_scan_source;
