/* The table StringIds, by id and by text. It is in bulk memory, and archived if it is large. */
#pragma once

#include "report/read/reader.h"

typedef struct StringIds StringIds;

StringIds *string_ids_load(Report *report);
void string_ids_free(StringIds *strings);

/* These give NULL if there is none. Equal texts have one address. */
const char *string_ids_get(const StringIds *strings, gint64 id);
const char *string_ids_find(const StringIds *strings, const char *text);
