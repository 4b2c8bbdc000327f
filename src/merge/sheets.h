/*
 * The tables of the merged report. Unlike the writer's own, they take the columns that any input
 * has, declared or not, and all but the key may be NULL, since one input may lack what another has.
 */
#pragma once

#include "base/key_set.h"
#include "merge/roles.h"
#include "report/batch.h"

typedef struct {
    const char *name; /* interned */
    const char *type; /* as SQL has it */
    const char *meaning;
    SchemaRole role;
} SheetColumn;

typedef struct {
    ReportWriter *writer;
    char *name;
    GArray *columns; /* SheetColumn: the declared ones first, so that a Row_ struct is a row */
    gint64 last_id;  /* of those given out for its key */

    /* For sheet_add_once. */
    KeySet contents;
    GArray *id_of_content;
    GArray *content;

    Batch batch;
    guint width; /* how many of the columns the file has so far */
} Sheet;

/* With the columns that the schema declares for `name`, if any. */
Sheet *sheet_new(ReportWriter *writer, const char *name);
void sheet_free(Sheet *sheet);
/* Writes what is left. A sheet without rows makes no table. */
void sheet_finish(Sheet *sheet);

/* The position of a column, or -1. */
int sheet_find_column(const Sheet *sheet, const char *name);
/* The new column's position, or -1 if the sheet has as many as it can hold. */
int sheet_add_column(Sheet *sheet, SheetColumn column);

/* Columns from `count` on are NULL. */
void sheet_add(Sheet *sheet, const Value *row, guint count);

/*
 * Adds a row unless an equal one was added lately; so memory is bounded, and a repeat is rare and
 * harmless. The column `key`, unless it is -1, gets a new id or the equal row's, which is returned.
 * The column `ignored`, unless it is -1, may differ.
 */
gint64 sheet_add_once(Sheet *sheet, Value *row, guint count, int key, int ignored);
/* The same for a caller that writes the rows. Where the id is 0, it is for the caller to set. */
gint64 *sheet_id_of_content(Sheet *sheet, const gint64 *words, size_t count);
