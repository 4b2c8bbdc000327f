/* Values from a report as JSON. */
#pragma once

#include <jansson.h>

#include "analysis/table.h"
#include "model/stacks/stacks.h"

enum {
    JSON_MAX_ROWS = 10000, /* of a table */
};

/* Invalid UTF-8 becomes U+FFFD, and NULL becomes null. */
json_t *json_of_text(const char *text);
/* The same, and it frees the text. */
json_t *json_of_owned_text(char *text);

/* These append its text, and free it. A long list takes a tenth of the memory as text. */
void json_write(GString *text, json_t *json);
void json_write_item(GString *list, json_t *json); /* after the opening bracket or another item */

/* Its file and line, and that it is inlined, are left out where that does not apply. */
json_t *json_of_frame(const Frame *frame);

/*
 * A table's first rows, how many it has, and the kind of each column, so that the page can choose
 * units. Adding rows is optional, and fits a TableDrain. Finishing adds those that are left.
 */
json_t *json_table_new(void);
void json_table_add_rows(const Table *table, void *json);
json_t *json_table_finish(json_t *json, const Table *table);
