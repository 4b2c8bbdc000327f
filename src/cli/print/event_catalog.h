/* The tables of `weft events`. */
#pragma once

#include "analysis/table.h"

typedef struct {
    const char *pattern; /* NULL for the events of this machine's PMUs */
    gboolean with_details;
    gboolean for_reading; /* shortens what a person does not need in full */
} CatalogQuery;

/* If the pattern is an event's whole name, or finds one alone, its umasks and modifiers follow. */
Table *catalog_of_events(const CatalogQuery *query);
Table *catalog_of_pmus(const char *pattern);
