/* Counts the page faults of the threads that run, from /proc, which costs the program nothing. */
#pragma once

#include "record/core/source.h"

extern const SourceType page_faults_source;
