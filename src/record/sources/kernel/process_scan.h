/*
 * Reads from /proc what a process does not tell by itself: the command line of one without the
 * probes, and a title that it has set.
 */
#pragma once

#include "record/core/source.h"

extern const SourceType process_scan_source;
