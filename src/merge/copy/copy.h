/* What the parts of a merge share while an input is copied into the output. */
#pragma once

#include "merge/copy/merged_table.h"
#include "merge/plan/plan.h"
#include "report/write/stack_writer.h"

/* From an input's numbers to the output's. */
typedef struct {
    Array *values; /* gint64, in order of first use */
    /* The keys of a large table count up, and need no hashing for as long as they do. */
    guint64 first_key;
    guint32 consecutive;
    KeySet other_keys;
} IdMap;

typedef struct {
    const Input *input;
    gint64 frame; /* in that input */
} LineOrigin;

typedef struct {
    Plan *plan;
    ReportWriter *writer;
    GHashTable *table_by_name; /* in capitals */
    GPtrArray *tables;

    GHashTable *host_by_name; /* to its globalVid */
    guint host_count;
    KeySet processes; /* the globalPids that are taken */
    guint32 spare_pids_used;

    GHashTable *setting_by_name;
    GPtrArray *settings;
    char *sample_meaning; /* what a sample stands for in the first input that has any */
    gboolean samples_differ;
    Array *line_origins; /* by the id of the output's frame */
    StackWriter stacks;
    gboolean has_foreign_rows;
} Merge;

typedef struct {
    Merge *merge;
    const Input *input;
    const InputClock *clock;
    Report *report;
    gint64 id; /* in WEFT_INPUTS; 0 for a merged report, which brings its own rows */

    IdMap *strings, *hosts, *processes;
    gint64 last_process[2]; /* before and after */
    GHashTable *ids_by_table;
    IdMap *first_switch_ins; /* when each thread first got a CPU, if that was its first switch */
} Copy;

/* ids.c: every kind of id, from the input's to the output's. */
IdMap *id_map_new(void);
void id_map_free(IdMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IdMap, id_map_free)
/* It is 0 for a new key, and valid until the next call. */
static inline gint64 *id_map_slot(IdMap *map, gint64 key)
{
    if (!map->values->len)
        map->first_key = key;
    guint64 number = key - map->first_key;
    if (number == map->values->len && number == map->consecutive)
        map->consecutive++;
    if (number >= map->consecutive)
        number = map->consecutive + key_set_add(&map->other_keys, &key, 1);
    return G_LIKELY(number < map->values->len) ? &array_index(map->values, gint64, number)
                                               : array_slot(map->values, number);
}
/* The key of the value at that position. */
gint64 id_map_key(const IdMap *map, guint32 position);
/* 0 if it is absent. */
gint64 id_map_find(const IdMap *map, gint64 key);

gint64 copy_string(Copy *copy, gint64 id);
void copy_read_hosts(Copy *copy);
/* The globalVid of the host that `global_id` lies on. */
gint64 copy_host(Copy *copy, gint64 global_id);
gint64 copy_global_id(Copy *copy, gint64 global_id);
/* An id that is no row's gets one that is no row's either. */
gint64 copy_reference(IdMap *ids, MergedTable *target, gint64 id);

/* tables.c: any table, by the roles of its columns. */
MergedTable *merge_table(Merge *merge, const char *table);
#define MERGE_ADD(merge, table, ...) \
    merged_table_add(merge_table(merge, #table), (const Value *)&(Row_##table){__VA_ARGS__}, \
                     sizeof(Row_##table) / sizeof(Value))
/* Copies a table unless that is done, and returns what became of its keys. */
IdMap *copy_table(Copy *copy, const char *table);
void copy_all_tables(Copy *copy);

/* callchains.c: stacks, which are always dense in the output. */
gboolean table_holds_stacks(const char *table);
/* What became of the ids of a callchain table, or of WEFT_STACKS. */
void copy_stacks(Copy *copy, const char *table, IdMap *ids);
void copy_sample_callchains(Copy *copy);

/* facts.c: what holds for a whole input, and must now be said of its processes or its rows. */
gboolean table_holds_facts(const char *table);
/* Adjusts a row of `table` before its ids change, or is FALSE to leave it out. NULL for most. */
typedef gboolean (*RowFixer)(Copy *copy, const MergedTable *merged, Value *row);
RowFixer row_fixer_of(const char *table);
void copy_facts(Copy *copy);
/* After the tables, when the processes are known. */
void copy_gpu_names(Copy *copy);
void merge_add_facts(Merge *merge);
void setting_free(void *setting);
