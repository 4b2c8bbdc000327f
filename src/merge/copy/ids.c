#include "merge/copy/copy.h"

enum {
    HOST_SHIFT = 48,
    PID_SHIFT = 24,
    HARDWARE_IDS = 128, /* more would make a GlobalId negative */
    VM_IDS = 255,
};

IdMap *id_map_new(void)
{
    IdMap *map = g_new0(IdMap, 1);
    map->values = array_new(sizeof(gint64));
    return map;
}

void id_map_free(IdMap *map)
{
    if (!map)
        return;
    key_set_clear(&map->other_keys);
    array_unref(map->values);
    g_free(map);
}

gint64 id_map_key(const IdMap *map, guint32 position)
{
    return position < map->consecutive
               ? (gint64)(map->first_key + position)
               : *key_set_key(&map->other_keys, position - map->consecutive);
}

gint64 id_map_find(const IdMap *map, gint64 key)
{
    if (key - map->first_key < map->consecutive)
        return array_index(map->values, gint64, key - map->first_key);
    guint32 number = key_set_find(&map->other_keys, &key, 1);
    return number == KEY_ABSENT ? 0 : array_index(map->values, gint64, map->consecutive + number);
}

gint64 copy_string(Copy *copy, gint64 id)
{
    gint64 *known = id_map_slot(copy->strings, id);
    /* Where 0 is no string's id, it stands for none. */
    if (!*known && (id != 0 || report_string(copy->report, 0)))
        *known = report_writer_string(copy->merge->writer, report_name(copy->report, id));
    return *known;
}

/* The top byte counts hosts, and the one below it counts the times that it came round. */
static gint64 add_host(Copy *copy, const char *name)
{
    Merge *merge = copy->merge;
    gint64 *known = name ? g_hash_table_lookup(merge->host_by_name, name) : NULL;
    if (known)
        return *known;
    if (merge->host_count == HARDWARE_IDS * VM_IDS) {
        report_writer_fail(merge->writer, "it would have more than 32,640 hosts");
        return GLOBAL_ID_THIS_HOST;
    }
    gint64 number = merge->host_count++;
    gint64 host = (number % HARDWARE_IDS << 8 | (1 + number / HARDWARE_IDS)) << HOST_SHIFT;
    if (name)
        g_hash_table_insert(merge->host_by_name, g_strdup(name), g_memdup2(&host, sizeof host));
    MERGE_ADD(merge, WEFT_HOSTS, value_int(host), value_text(name));
    return host;
}

void copy_read_hosts(Copy *copy)
{
    g_autoptr(Scan) scan = scan_new(copy->report, "WEFT_HOSTS", "globalVid, name");
    for (const ScanValue *row; (row = scan_next(scan));)
        *id_map_slot(copy->hosts, global_id_host(row[0].integer)) = add_host(copy, row[1].text);
}

gint64 copy_host(Copy *copy, gint64 global_id)
{
    /* Some rows leave the host out, and Nsight gives its own messages a negative one. */
    gint64 *host = id_map_slot(copy->hosts, global_id_host(MAX(global_id, GLOBAL_ID_THIS_HOST)));
    if (!*host)
        *host = add_host(copy, copy->hosts->values->len == 1 ? copy->input->host_name : NULL);
    return *host;
}

static gint64 claim_process(Copy *copy, gint64 host, gint64 pid)
{
    Merge *merge = copy->merge;
    gint64 process = host | pid << PID_SHIFT;
    while (key_set_find(&merge->processes, &process, 1) != KEY_ABSENT) {
        gint64 spare = GLOBAL_ID_FIRST_SPARE + merge->spare_pids_used++;
        if (spare > GLOBAL_ID_FIELD_MASK) {
            report_writer_fail(merge->writer, "it would have too many processes");
            return process;
        }
        process = host | spare << PID_SHIFT;
    }
    key_set_insert(&merge->processes, &process, 1);
    if (copy->id)
        MERGE_ADD(merge, WEFT_INPUT_PROCESSES, value_int(copy->id), value_int(process),
                  value_int(pid));
    return process;
}

static gint64 copy_process(Copy *copy, gint64 process)
{
    gint64 host = copy_host(copy, process);
    if (!global_id_pid(process))
        return host;
    gint64 *known = id_map_slot(copy->processes, process);
    if (!*known)
        *known = claim_process(copy, host, global_id_pid(process));
    return *known;
}

gint64 copy_global_id(Copy *copy, gint64 global_id)
{
    gint64 process = global_id_process(global_id), *last = copy->last_process;
    if (process != last[0] || !last[1]) {
        last[0] = process;
        last[1] = copy_process(copy, process);
    }
    /* A main thread is known by having its process's id, so it takes a new one with it. */
    guint32 tid = global_id_tid(global_id);
    return last[1] | (tid == global_id_pid(global_id) ? global_id_pid(last[1]) : tid);
}

gint64 copy_reference(IdMap *ids, MergedTable *target, gint64 id)
{
    /* No row of the output has such an id, so there too it stands for none. */
    if (id <= 0)
        return id_map_find(ids, id) ?: id;
    gint64 *known = id_map_slot(ids, id);
    return *known ?: (*known = ++target->last_id);
}
