/* How the run was made: its start, its command and its clock. */
#pragma once

#include "record/core/recording.h"

void metadata_write(Recording *recording, pid_t pid);
