/* Writing a format that makes a file for each part of a report, such as each process. */
#pragma once

#include "export/export.h"

/*
 * One part goes to `path`, and several to "PATH.SUFFIX". In a folder, each has its own name. No
 * file is written unless all may be.
 */
gboolean export_parts(const ExportFormat *format, const ExportRequest *request, const char *path,
                      gboolean overwrite, GError **error);
