/*
 * The secrets that a file holds: in the command lines of an earlier release, of `--command-lines
 * full` or of Nsight Systems, and in the environment that Nsight stores. They are found when the
 * report is opened, and its connections and scans see masked copies of the tables that have any.
 */
#pragma once

#include "report/read/reader.h"

typedef struct Secrets Secrets;

/* NULL if there are none. */
Secrets *secrets_find(Report *report);
void secrets_free(Secrets *secrets);

/* `table` is as the file spells it. Here and below, `secrets` may be NULL. */
gboolean secrets_are_in(const Secrets *secrets, const char *table);
/* Makes temporary tables, which SQLite prefers to the file's. Returns SQLite's status. */
int secrets_mask_tables(const Secrets *secrets, sqlite3 *connection);

/* Whether the rows of `table` are settings, which a column `name` tells apart. */
gboolean table_holds_settings(Report *report, const char *table);
/* weft never stores an environment, and never passes one on. */
gboolean setting_is_environment(const char *name);

/* In a copy of the file: masks `table` for good, and deletes any environment from it. */
int secrets_remove_from(Report *report, sqlite3 *copy, const char *table);
