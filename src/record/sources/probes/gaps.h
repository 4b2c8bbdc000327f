/* Tells the user which programs the probes did not watch, and why. */
#pragma once

#include "record/core/recording.h"
#include "wire/session.h"

/* `unexplained` names the programs that never joined, with commas between, and may be NULL. */
void gaps_tell(Recording *recording, const SessionControl *control, const SessionConfig *config,
               const char *unexplained);
