#pragma once

#include "record/core/source.h"

/* Ends with NULL. */
extern const SourceType *const all_sources[];
