/* Where and how a command prints its tables: the flags that stats, analyze and query share. */
#pragma once

#include "base/containers/array.h"
#include "cli/flags/flags.h"
#include "cli/print/table_text.h"

typedef struct {
    int format; /* a TableFormat; if not given, columns on stdout and CSV in files */
    char *destination;
    char *time_unit;
    gboolean overwrite;
    gboolean quiet;
    gboolean is_relayed; /* a launcher passes stdout on, so it only seems to be a terminal */
} OutputOptions;

#define OUTPUT_OPTIONS_INIT \
    { \
        .format = -1 \
    }

extern const Flag output_flags[];

typedef struct {
    const char *input_path;
    const char *name;  /* for the file's name */
    const char *title; /* NULL prints no heading */
    /* In the aligned formats on stdout: cut to this many rows, and say that `see_all` shows the
     * rest. On a terminal such a table is also fitted to the width, and its times are rounded. */
    size_t row_limit;
    const char *see_all;
} OutputHeading;

/* The file that a table goes to under `--output DESTINATION`. The caller frees it. */
char *output_path_for(const char *destination, const OutputHeading *heading, gboolean names_input,
                      const char *extension);

typedef struct Output Output;

/*
 * Borrows `options`. With `several`, each CSV or TSV table on stdout follows a "# NAME" line, and
 * JSON is an array of {"file", "name", "rows"}; without, there are only the one table's rows.
 */
Output *output_new(const OutputOptions *options, gboolean several, GError **error);
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

/* For several inputs: headings and the names of files then say which one a table is from. */
void output_name_inputs(Output *output);

/* Whether tables go to stdout in an aligned format, for a person to read. */
gboolean output_is_for_reading(const Output *output);
/* Says what the inputs lack: above such tables, and otherwise or with --quiet on stderr. */
void output_tell_lacks(const Output *output, const Array *lacks);

gboolean output_table(Output *output, const OutputHeading *heading, const Table *table,
                      GError **error);

/* The same in steps, for a long table: begin, give it output_drain, and end with what is left. */
gboolean output_begin(Output *output, const OutputHeading *heading, GError **error);
TableDrain output_drain(Output *output);
gboolean output_end(Output *output, const Table *table, GError **error);
/* How many rows the last table had. */
size_t output_row_count(const Output *output);
/* Whether any table so far has lost columns to the terminal's width. */
gboolean output_hid_columns(const Output *output);
