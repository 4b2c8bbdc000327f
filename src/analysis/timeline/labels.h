/* What many events have in common: a name, a table and a colour. */
#pragma once

#include "model/events/timed_tables.h"

#define NO_COLOR (-1)

/* It is small, because some programs name each event anew. */
typedef struct {
    guint32 name;  /* its position in `names` */
    guint16 table; /* its number */
    guint16 name_hash;
    gint32 color; /* the RGB that the program asked for, or NO_COLOR */
} Label;

typedef struct {
    Array *list;  /* Label */
    Array *names; /* in words of 8 bytes, of which a name fills one or more */
} Labels;

Labels *labels_new(void);
void labels_free(Labels *labels);
void archive_labels(Archive *archive, Labels **labels);

/* Copies the name, and returns the new label's number. */
guint32 labels_add(Labels *labels, const TimedTable *table, const char *name, gint32 color);
/* Appends all of `more`, frees it, and returns the number that its first label now has. */
guint32 labels_take(Labels *labels, Labels *more);

static inline const Label *labels_get(const Labels *labels, guint32 number)
{
    return &array_index(labels->list, Label, number);
}

static inline const char *labels_name(const Labels *labels, guint32 number)
{
    return (const char *)&array_index(labels->names, guint64, labels_get(labels, number)->name);
}
