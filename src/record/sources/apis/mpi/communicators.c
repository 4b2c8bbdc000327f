/*
 * Gives communicators ids that agree in all ranks, with no communication. Every member of a new
 * communicator knows its parent and its members, and has seen the same number made from that parent
 * with those members before. The id is a hash of these three.
 */
#include "record/sources/apis/mpi/process.h"

typedef struct {
    gint64 uid; /* 0 if a member is of another world, whose ranks count differently */
    guint64 members_hash;
    gint32 local_rank;
    gint32 size;
    gint32 group_root;
    char *peers; /* a GRefString */
} Communicator;

static guint64 mix(guint64 hash, guint64 value)
{
    hash = (hash ^ value) * 0xbf58476d1ce4e5b9 + 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 29) * 0x94d049bb133111eb;
    return hash ^ hash >> 32;
}

/* Of 53 bits, which a reader that keeps numbers as doubles does not round. */
static gint64 uid_from(guint64 hash)
{
    return (gint64)(hash >> 11) ?: 1;
}

static guint64 hash_group(const gint32 *ranks, gint32 count)
{
    guint64 hash = 0;
    for (gint32 i = 0; i < count; i++)
        hash = mix(hash, ranks[i]);
    return hash;
}

static char *list_ranks(const gint32 *ranks, gint32 count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (gint32 first = 0, last = 0; first < count; first = ++last) {
        if (first)
            g_string_append_c(text, ',');
        if (ranks[first] < 0) {
            g_string_append_c(text, '?');
            continue;
        }
        while (last + 1 < count && ranks[last + 1] == (gint64)ranks[last] + 1)
            last++;
        g_string_append_printf(text, last > first ? "%d-%d" : "%d", ranks[first], ranks[last]);
    }
    return g_ref_string_new(text->str);
}

static const Communicator *find(const MpiProcess *process, guint64 handle)
{
    guint32 number = key_set_find(&process->handles, KEY_OF((gint64)handle));
    return number == KEY_ABSENT ? NULL : &array_index(process->communicators, Communicator, number);
}

/* Takes over its `peers`. A handle that was freed may come again. */
static void add(MpiProcess *process, guint64 handle, guint64 parent, Communicator new, gint64 time)
{
    Communicator *slot =
        array_slot(process->communicators, key_set_add(&process->handles, KEY_OF((gint64)handle)));
    g_clear_pointer(&slot->peers, g_ref_string_release);
    *slot = new;
    process->last_used = (CommunicatorId){0};
    ROWS_ADD(process->rows, MPI_COMMUNICATORS, .rank = row_int(process->world.rank),
             .timestamp = row_time(time), .commHandle = row_int((gint64)handle),
             .parentHandle = row_int_if(parent != 0, (gint64)parent),
             .localRank = row_int(new.local_rank), .size = row_int(new.size),
             .groupRoot = row_int_if(new.group_root >= 0, new.group_root),
             .groupRootUid = row_int_if(new.uid != 0, new.uid), .members = row_text(new.peers),
             .commUid = row_int_if(new.uid != 0, new.uid));
}

void mpi_add_world(MpiProcess *process, gint64 time)
{
    const MpiWorldRecord *world = &process->world;
    guint64 hash = mix(world->job, world->size);
    g_autofree char *all = g_strdup_printf(world->size > 1 ? "0-%d" : "%d", world->size - 1);
    add(process, world->world, 0,
        (Communicator){uid_from(hash), 0, world->rank, world->size, 0, g_ref_string_new(all)},
        time);
    add(process, world->self, 0,
        (Communicator){uid_from(mix(hash, world->rank)), 0, 0, 1, world->rank,
                       list_ranks(&world->rank, 1)},
        time);
}

/* Its uid is 1 if it can have one. */
static Communicator from_members(const MpiCommunicatorRecord *record, const gint32 *local)
{
    const gint32 *remote = local + record->local_size;
    Communicator new = {
        .uid = 1,
        /* A sum, as each side of an intercommunicator calls the other remote. */
        .members_hash =
            hash_group(local, record->local_size) + hash_group(remote, record->remote_size),
        .local_rank = record->local_rank,
        .size = record->local_size + record->remote_size,
        .group_root = local[0],
        .peers = record->remote_size ? list_ranks(remote, record->remote_size)
                                     : list_ranks(local, record->local_size),
    };
    for (gint32 i = 0; i < new.size; i++)
        new.uid &= local[i] >= 0;
    return new;
}

gboolean mpi_add_communicator(MpiProcess *process, const MpiCall *call,
                              const MpiCommunicatorRecord *record)
{
    g_autoptr(Array) members = g_steal_pointer(&call->thread->members);
    const Communicator *parent = find(process, record->parent ?: process->world.world);
    Communicator new = {.group_root = -1};
    if (record->local_size < 0 || record->remote_size < 0)
        return FALSE;
    if (record->local_size) {
        /* Else some were dropped. */
        if (members && members->len == (gint64)record->local_size + record->remote_size)
            new = from_members(record, (const gint32 *)members->data);
    } else if (parent) {
        new = *parent;
        new.peers = parent->peers ? g_ref_string_acquire(parent->peers) : NULL;
    }
    if (new.uid && parent && parent->uid) {
        guint64 lineage = mix(mix(parent->uid, new.members_hash), record->tag);
        guint64 *count = array_slot(process->lineage_counts,
                                    key_set_add(&process->lineages, KEY_OF((gint64)lineage)));
        new.uid = uid_from(mix(lineage, (*count)++));
    } else {
        new.uid = 0;
    }
    add(process, record->handle, record->parent, new, call->end);
    return TRUE;
}

CommunicatorId mpi_find_communicator(MpiProcess *process, guint64 handle)
{
    const Communicator *known = find(process, handle);
    CommunicatorId id = {handle, known ? known->uid : 0};
    process->run->had_unknown_communicator |= handle && !id.uid;
    return id;
}

void mpi_init_communicators(MpiProcess *process)
{
    process->communicators = array_new(sizeof(Communicator));
    process->lineage_counts = array_new(sizeof(guint64));
}

void mpi_free_communicators(MpiProcess *process)
{
    for (guint i = 0; i < process->communicators->len; i++)
        g_clear_pointer(&array_index(process->communicators, Communicator, i).peers,
                        g_ref_string_release);
    array_unref(process->communicators);
    array_unref(process->lineage_counts);
    key_set_clear(&process->handles);
    key_set_clear(&process->lineages);
}
