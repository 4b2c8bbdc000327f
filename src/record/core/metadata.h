/* How the run was made: its start, its command and its clock. */
#pragma once

#include "record/core/source.h"

void metadata_write(Recording *recording, const Target *target);
