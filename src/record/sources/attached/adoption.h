/* Makes known the processes and threads that were there before the recording, with their mappings.
 */
#pragma once

#include "record/core/source.h"

extern const SourceType adoption_source;
