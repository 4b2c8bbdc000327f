/* Archives of what is derived from a report. Only a large report that is a plain file has any. */
#pragma once

#include "report/read/reader.h"

gboolean report_has_archives(const Report *report);

/* As in base/cache/archive.h. `kind` must tell apart whatever options change the content. */
Archive *report_archive_open(Report *report, const char *kind);
/* NULL too if a read of the report has failed. */
Archive *report_archive_create(Report *report, const char *kind, ArchiveTransfer transfer,
                               void *data);

/* A new array for elements that will be archived, if the report has archives. */
Array *report_lasting_array(const Report *report, size_t element_size);

/* An interned text, or NULL. */
void archive_name(Archive *archive, Report *report, const char **name);
/* An array of those. It is copied. */
void archive_names(Archive *archive, Report *report, Array **names);
