/* Records a program that it launches or attaches to, up to the finished report. */
#pragma once

#include "record/core/options.h"

/*
 * Returns the status that weft should exit with, or -SIGINT if it should die as the program did: a
 * shell ends its loop only for that. Sets `report_path` if there is a report, and `error` if there
 * should have been one.
 */
int record_program(const RecordOptions *options, char **report_path, GError **error);
