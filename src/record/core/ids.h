/*
 * The system gives a pid or a tid out again once its owner has gone. The first owner is recorded
 * under that number, and each later one under a spare number that the system never gives out.
 */
#pragma once

#include <glib.h>

typedef struct IdTable IdTable;

IdTable *id_table_new(void);
void id_table_free(IdTable *table);

/* `system_id` has a new owner from `time`. Returns its id. `spares` counts those given out. */
guint32 id_table_claim(IdTable *table, guint32 system_id, gint64 time, guint32 *spares);
gboolean id_table_is_claimed(const IdTable *table, guint32 system_id);
/* The id of its owner at `time`, which lies at most a second before the latest claim. */
guint32 id_table_find(const IdTable *table, guint32 system_id, gint64 time);
