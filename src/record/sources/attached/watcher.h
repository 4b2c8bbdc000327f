/* Watches attached threads from outside: where each is blocked, and the Python frames of its
 * samples. */
#pragma once

#include "record/core/source.h"

extern const SourceType watcher_source;
