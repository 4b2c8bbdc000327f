/*
 * The tables of the merged report. Unlike the writer's own, they take the columns that any input
 * has, declared or not, and all but the key may be NULL, since one input may lack what another has.
 */
#pragma once

#include "base/containers/key_set.h"
#include "merge/copy/roles.h"
#include "report/write/writer.h"

typedef struct {
    const char *name; /* interned */
    const char *type; /* as SQL has it */
    const char *meaning;
    SchemaRole role;
} MergedColumn;

typedef struct {
    ReportWriter *writer;
    char *name;
    Array *columns; /* MergedColumn: the declared ones first, so that a Row_ struct is a row */
    gint64 last_id; /* of those given out for its key */

    /* For merged_table_add_once. */
    KeySet contents;
    Array *id_of_content;
    Array *content;

    TableWriter *rows; /* NULL before the first */
} MergedTable;

/* With the columns that the schema declares for `name`, if any. */
MergedTable *merged_table_new(ReportWriter *writer, const char *name);
void merged_table_free(MergedTable *merged);
/* Defines it. One without rows is left out of the file. */
void merged_table_finish(MergedTable *merged);

/* The position of a column, or -1. */
int merged_table_find_column(const MergedTable *merged, const char *name);
/* The new column's position, or -1 if the merged table has as many as it can hold. */
int merged_table_add_column(MergedTable *merged, MergedColumn column);

/* Columns from `count` on are NULL. */
void merged_table_add(MergedTable *merged, const Value *row, guint count);

/*
 * Adds a row unless an equal one was added lately; so memory is bounded, and a repeat is rare and
 * harmless. The column `key`, unless it is -1, gets a new id or the equal row's, which is returned.
 * The column `ignored`, unless it is -1, may differ.
 */
gint64 merged_table_add_once(MergedTable *merged, Value *row, guint count, int key, int ignored);
/* The same for a caller that writes the rows. Where the id is 0, it is for the caller to set. */
gint64 *merged_table_id_of_content(MergedTable *merged, const gint64 *words, size_t count);
