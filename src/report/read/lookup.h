/* From the name that a user gives to the file that holds the run: a report, or else a journal. */
#pragma once

#include <glib.h>

#define REPORT_SUFFIX ".sqlite"
#define JOURNAL_SUFFIX ".weft-journal"

/*
 * Each makes a report of something else, and returns its descriptor, or -1. The code for that lies
 * above this folder, so the program hands them in before it opens anything.
 */
typedef struct {
    int (*open_journal)(const char *path, GError **error);
    /* It sets no error for what is a report already, or is nothing that it knows. */
    int (*open_other)(const char *path, GError **error);
} Converters;
void report_convert_with(Converters converters);

/* Whether it ends in .nsys-rep or .qdrep. */
gboolean names_a_capture(const char *path);
/* `name` without the suffix of a report, a journal or a capture. */
char *report_stem(const char *name);
/* Where a recording puts its journal: beside the report, or in WEFT_JOURNAL_DIR. */
char *journal_path_of(const char *stem);
/* The journal in either of those places, or NULL. */
char *journal_find(const char *stem);

/* The file that report_open would open. */
char *report_find_file(const char *name);

typedef struct Database Database;
/* Opens that file. */
Database *database_open_named(const char *name, GError **error);
