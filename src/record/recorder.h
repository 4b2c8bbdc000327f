/* Runs a program and records it, from the launch to the finished report. */
#pragma once

#include "record/core/options.h"

/*
 * Returns the status that weft should exit with. Sets `report_path` if there is a report, and
 * `error` if not.
 */
int record_program(const RecordOptions *options, char **report_path, GError **error);
