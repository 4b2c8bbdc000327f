/* What a command takes in place of a report: a journal, a packed file, an import or a folder. */
#pragma once

#include "import/import.h"

/* Makes report_open take all of them. */
void inputs_allow_conversion(void);

/* NULL unless it is a regular file that can be imported. */
const ImportFormat *input_format(const char *path);

/* By name: its reports, or else its journals, or else what can be imported. NULL if it has none. */
GStrv inputs_in_folder(const char *folder, GError **error);
/* `paths`, with each folder replaced by what can be imported in it. */
GStrv inputs_expand_folders(GStrv paths, GError **error);
