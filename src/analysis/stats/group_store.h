/*
 * The values of a summary, by their labels, in bounded memory. Groups gather in a hash table. When
 * that is full, and at the end, they go to a sorter, which brings the pieces of each together.
 */
#pragma once

#include "analysis/stats/label_set.h"
#include "base/containers/external_sort.h"
#include "base/containers/series.h"

typedef struct {
    LabelSet labels;
    Array *series; /* by the number of the labels */

    size_t share;       /* it may use one in so many bytes of a summary's memory */
    size_t unweighed;   /* values that were added since `short_bytes` was found */
    size_t short_bytes; /* of the short series */
    gint64 first_place; /* of the table's first group, in the order of appearance */
    Sorter *pieces;
    GPtrArray *long_series; /* that records point to */
} GroupStore;

void group_store_init(GroupStore *store, size_t label_count);
void group_store_clear(GroupStore *store);

/* The position in `series` of the group with these labels. */
guint32 group_store_find(GroupStore *store, const Value *labels);
/*
 * Call it after adding values, with the bytes that you hold for the groups. It returns TRUE if it
 * has emptied the table.
 */
gboolean group_store_make_room(GroupStore *store, size_t values_added, size_t other_bytes);
void group_store_empty_table(GroupStore *store);

/* Stores for threads to fill. Joining frees them, and their groups count as added in that order. */
GroupStore *group_store_split(GroupStore *store, guint count);
void group_store_join(GroupStore *store, GroupStore *parts, guint count);

/* A group, or a piece of one, as a sorter holds it. Its values or statistics follow the labels. */
typedef struct {
    SorterKey key; /* `end` is the complement of its place, and `tag` the length of its labels */
    guint32 count, used;
    gint64 labels[];
} GroupRecord;

/* Not for a record that was added with its statistics alone. A long series is moved. */
void group_record_take_values(const GroupRecord *record, Series *series);
Statistics group_record_statistics(const GroupRecord *record);

/* Whole groups: the largest total first, and then in order of first appearance. */
typedef struct {
    size_t row_limit;      /* if set, the later ones may be left out */
    gboolean keeps_values; /* and not only their statistics */
    Sorter *records;       /* GroupRecord */
    size_t group_count;
    __int128 total;
    struct Leaders *leaders;
} GroupRanking;

void group_ranking_clear(GroupRanking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GroupRanking, group_ranking_clear)
void group_ranking_add(GroupRanking *ranking, PackedLabels labels, gint64 place,
                       const Statistics *statistics);
/* NULL at the end. */
const GroupRecord *group_ranking_next(GroupRanking *ranking);

/* These two take the values out of the store, which must outlive the records. */
void group_store_rank(GroupStore *store, GroupRanking *ranking);
/* GroupRecords in order of appearance. A group may have several. */
Sorter *group_store_list(GroupStore *store);
