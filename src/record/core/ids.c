#include "record/core/ids.h"

#include "base/containers/array.h"
#include "record/core/clock.h"

enum {
    /* Linux stays below 1 << 22, a merge counts on from there, and a global id has 24 bits. */
    FIRST_SPARE = 1 << 23,
    SPARE_COUNT = 1 << 23,
};

typedef struct {
    gint64 since;
    guint32 id;
} Owner;

struct IdTable {
    GHashTable *claimed;
    GHashTable *owners; /* of the ids that have had several: the latest few, oldest first */
};

IdTable *id_table_new(void)
{
    IdTable *table = g_new(IdTable, 1);
    table->claimed = g_hash_table_new(NULL, NULL);
    table->owners = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)array_unref);
    return table;
}

void id_table_free(IdTable *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->claimed);
    g_hash_table_unref(table->owners);
    g_free(table);
}

guint32 id_table_claim(IdTable *table, guint32 system_id, gint64 time, guint32 *spares)
{
    gpointer key = GUINT_TO_POINTER(system_id);
    if (g_hash_table_add(table->claimed, key))
        return system_id;
    Array *owners = g_hash_table_lookup(table->owners, key);
    if (!owners) {
        owners = array_new(sizeof(Owner));
        array_append(owners, &(Owner){G_MININT64, system_id}, 1);
        g_hash_table_insert(table->owners, key, owners);
    }
    while (owners->len > 1 && array_index(owners, Owner, 1).since < time - SECOND)
        array_remove(owners, 0, 1);
    Owner owner = {time, FIRST_SPARE + (*spares)++ % SPARE_COUNT};
    array_add(owners, owner);
    return owner.id;
}

gboolean id_table_is_claimed(const IdTable *table, guint32 system_id)
{
    return g_hash_table_contains(table->claimed, GUINT_TO_POINTER(system_id));
}

guint32 id_table_find(const IdTable *table, guint32 system_id, gint64 time)
{
    const Array *owners = g_hash_table_lookup(table->owners, GUINT_TO_POINTER(system_id));
    if (!owners)
        return system_id;
    guint index = owners->len - 1;
    while (index && array_index(owners, Owner, index).since > time)
        index--;
    return array_index(owners, Owner, index).id;
}
